# Your own rectified pairs, in left/ and right/.
# A tenth of the training data validates, unless there is a validation split.
data:
  class_path: visionfeed.StereoDataModule
  init_args:
    dataset:
      class_path: visionfeed.stereo.StereoFolders
      init_args:
        root: data/pairs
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
  max_epochs: 50
  callbacks: [visionfeed.models.BatchPicture]
