# What `visionfeed fit detection DIR` trains. The command adds the dataset, and a batch that suits its size.
data:
  class_path: visionfeed.DetectionDataModule
  init_args:
    recipe:
      class_path: visionfeed.detection.YOLO
      init_args:
        size: 320
        mosaic: 0.5
        matching: true
    drop_last: false
model:
  class_path: visionfeed.models.DetectionModel
  init_args:
    backbone: resnet18.a1_in1k
    pretrained: true
optimizer:
  class_path: torch.optim.AdamW
  init_args: {lr: 1.0e-3, weight_decay: 0.01}
schedule: {decay: cosine, warmup: 0.05}
best: {metric: voc_map}
report: true
trainer:
  max_epochs: 30
  devices: 1
  log_every_n_steps: 8
  num_sanity_val_steps: 0
  enable_model_summary: false
  callbacks: [visionfeed.models.BatchPicture]
