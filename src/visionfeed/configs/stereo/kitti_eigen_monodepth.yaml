# Eigen's split of KITTI, with the recipe, batch and length of Monodepth (Godard et al., 2017).
# It needs monodepth2's `splits` folder under the root, which `--data.download true` fetches.
data:
  class_path: visionfeed.StereoDataModule
  init_args:
    dataset:
      class_path: visionfeed.stereo.KITTIRaw
      init_args:
        root: data/kitti
        train: eigen_full/train
        val: eigen_full/val
        test: eigen/test
    recipe:
      class_path: visionfeed.stereo.Monodepth
      init_args:
        size: [256, 512]
    global_batch_size: 8
    val_fraction: 0
model:
  class_path: visionfeed.models.StereoModel
  init_args:
    backbone: resnet18_md
optimizer:
  class_path: torch.optim.Adam
  init_args: {lr: 1.0e-4}
schedule: {decay: steps, milestones: [0.6, 0.8], gamma: 0.5}
trainer:
  max_epochs: 50
  callbacks: [visionfeed.models.BatchPicture]
