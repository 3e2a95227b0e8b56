# What `visionfeed fit classification DIR` trains. The command adds the dataset, and a batch that suits its size.
data:
  class_path: visionfeed.ClassificationDataModule
  init_args:
    recipe:
      class_path: visionfeed.classification.FineGrained
      init_args:
        crop: 224
        mean: [0.485, 0.456, 0.406]
        std: [0.229, 0.224, 0.225]
    drop_last: false
model:
  class_path: visionfeed.models.ClassificationModel
  init_args:
    backbone: resnet18.a1_in1k
    pretrained: true
optimizer:
  class_path: torch.optim.AdamW
  init_args: {lr: 1.5e-3, weight_decay: 0.01}
schedule: {decay: cosine, warmup: 0.05}
best: {metric: top1}
report: true
trainer:
  max_epochs: 10
  devices: 1
  log_every_n_steps: 8
  num_sanity_val_steps: 0
  enable_model_summary: false
  callbacks: [visionfeed.models.BatchPicture]
