# What `visionfeed fit stereo DIR` trains. The command adds the dataset, and a batch that suits its size.
data:
  class_path: visionfeed.StereoDataModule
  init_args:
    recipe:
      class_path: visionfeed.stereo.Monodepth
      init_args:
        size: [192, 384]
    drop_last: false
model:
  class_path: visionfeed.models.StereoModel
  init_args:
    backbone: resnet18.a1_in1k
    pretrained: true
optimizer:
  class_path: torch.optim.AdamW
  init_args: {lr: 3.0e-4, weight_decay: 0.01}
schedule: {decay: cosine, warmup: 0.05}
best: {metric: loss}
report: true
trainer:
  max_epochs: 20
  devices: 1
  log_every_n_steps: 8
  num_sanity_val_steps: 0
  enable_model_summary: false
  callbacks: [visionfeed.models.BatchPicture]
