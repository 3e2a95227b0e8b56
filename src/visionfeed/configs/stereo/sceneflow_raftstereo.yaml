# FlyingThings3D, Monkaa and Driving, as far as they are on disk. A tenth of the scenes is held out.
# The reference model learns from the two views alone. The batches also have `disparity`, for a model of your own.
data:
  class_path: visionfeed.StereoDataModule
  init_args:
    dataset:
      class_path: visionfeed.stereo.SceneFlow
      init_args:
        root: data/sceneflow
    recipe:
      class_path: visionfeed.stereo.RAFTStereo
      init_args:
        crop: [320, 720]
    global_batch_size: 8
    eval_batch_size: 1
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
  max_epochs: 20
  callbacks: [visionfeed.models.BatchPicture]
