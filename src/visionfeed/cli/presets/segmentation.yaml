# What `visionfeed fit segmentation DIR` trains. The command adds the dataset, and a batch that suits its size.
data:
  class_path: visionfeed.SegmentationDataModule
  init_args:
    recipe:
      class_path: visionfeed.segmentation.DeepLab
      init_args:
        crop: 320
        base_size: 384
        scale_range: [0.75, 1.5]
        jitter: true
    drop_last: false
model:
  class_path: visionfeed.models.SegmentationModel
  init_args:
    backbone: resnet18.a1_in1k
    pretrained: true
optimizer:
  class_path: torch.optim.AdamW
  init_args: {lr: 1.0e-3, weight_decay: 0.01}
schedule: {decay: cosine, warmup: 0.05}
best: {metric: miou}
report: true
trainer:
  max_epochs: 30
  devices: 1
  log_every_n_steps: 8
  num_sanity_val_steps: 0
  enable_model_summary: false
  callbacks: [visionfeed.models.BatchPicture]
