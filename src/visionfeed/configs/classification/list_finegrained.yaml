# Your own train.txt and val.txt, with a path and a label on each line.
# A tenth of the training data validates, unless there is a validation split.
data:
  class_path: visionfeed.ClassificationDataModule
  init_args:
    dataset:
      class_path: visionfeed.classification.ImageList
      init_args:
        root: data/lists
    recipe:
      class_path: visionfeed.classification.FineGrained
      init_args:
        crop: 224
    global_batch_size: 16
    drop_last: false
model:
  class_path: visionfeed.models.ClassificationModel
  init_args:
    backbone: resnet18.a1_in1k
    pretrained: true
optimizer:
  class_path: torch.optim.AdamW
  init_args: {lr: 3.0e-4, weight_decay: 0.01}
schedule: {decay: cosine, warmup: 0.05}
trainer:
  max_epochs: 30
  callbacks: [visionfeed.models.BatchPicture]
