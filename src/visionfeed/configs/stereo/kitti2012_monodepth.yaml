# The KITTI 2012 stereo benchmark. A tenth of its training scenes is held out and scored by D1.
data:
  class_path: visionfeed.StereoDataModule
  init_args:
    dataset:
      class_path: visionfeed.stereo.KITTI2012
      init_args:
        root: data/kitti2012
    recipe:
      class_path: visionfeed.stereo.Monodepth
      init_args:
        size: [256, 512]
    global_batch_size: 8
    drop_last: false
model:
  class_path: visionfeed.models.StereoModel
  init_args:
    backbone: resnet18.a1_in1k
    pretrained: true
optimizer:
  class_path: torch.optim.Adam
  init_args: {lr: 1.0e-4}
schedule: {decay: steps, milestones: [0.6, 0.8], gamma: 0.5}
trainer:
  max_epochs: 200
  callbacks: [visionfeed.models.BatchPicture]
