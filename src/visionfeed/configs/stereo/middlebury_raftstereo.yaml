# Middlebury's scenes, of which a tenth is held out.
# The reference model learns from the two views alone. The batches also have `disparity`, for a model of your own.
data:
  class_path: visionfeed.StereoDataModule
  init_args:
    dataset:
      class_path: visionfeed.stereo.Middlebury
      init_args:
        root: data/middlebury
    recipe:
      class_path: visionfeed.stereo.RAFTStereo
      init_args:
        crop: [384, 1000]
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
  max_epochs: 500
  callbacks: [visionfeed.models.BatchPicture]
