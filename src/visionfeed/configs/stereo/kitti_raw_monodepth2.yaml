# KITTI's raw drives with neighbouring frames. Whole drives are held out.
# The reference model learns from `left` and `right` alone. `neighbors` is there for a model of your own.
data:
  class_path: visionfeed.StereoDataModule
  init_args:
    dataset:
      class_path: visionfeed.stereo.KITTIRaw
      init_args:
        root: data/kitti
    recipe:
      class_path: visionfeed.stereo.Monodepth2
      init_args:
        frames: [-1, 1]
        size: [192, 640]
    global_batch_size: 12
    val_fraction: 0.2
model:
  class_path: visionfeed.models.StereoModel
  init_args:
    backbone: resnet18_md
optimizer:
  class_path: torch.optim.Adam
  init_args: {lr: 1.0e-4}
schedule: {decay: steps, milestones: [0.6, 0.8], gamma: 0.5}
trainer:
  max_epochs: 20
  callbacks: [visionfeed.models.BatchPicture]
