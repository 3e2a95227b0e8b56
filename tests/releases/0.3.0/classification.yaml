# lightning.pytorch==2.6.6
seed_everything: 7
trainer:
  accelerator: cpu
  strategy: auto
  devices: 1
  num_nodes: 1
  precision: null
  logger: null
  callbacks:
  - class_path: visionfeed.models.BatchPicture
    init_args:
      every_n_epochs: null
  fast_dev_run: false
  max_epochs: 10
  min_epochs: null
  max_steps: 3
  min_steps: null
  max_time: null
  limit_train_batches: null
  limit_val_batches: 0
  limit_test_batches: null
  limit_predict_batches: null
  overfit_batches: 0.0
  val_check_interval: null
  check_val_every_n_epoch: 1
  num_sanity_val_steps: 0
  log_every_n_steps: 8
  enable_checkpointing: false
  enable_progress_bar: false
  enable_model_summary: false
  accumulate_grad_batches: 1
  gradient_clip_val: null
  gradient_clip_algorithm: null
  deterministic: null
  benchmark: null
  inference_mode: true
  use_distributed_sampler: true
  profiler: null
  detect_anomaly: false
  barebones: false
  plugins: null
  sync_batchnorm: false
  reload_dataloaders_every_n_epochs: 0
  default_root_dir: null
  enable_autolog_hparams: true
  model_registry: null
model:
  class_path: visionfeed.models.ClassificationModel
  init_args:
    backbone: test_resnet
    pretrained: false
    backbone_args:
      channels:
      - 4
      - 4
      - 4
      - 4
      stem_width: 4
    frozen: false
    multi_label: false
    num_channels: null
data:
  class_path: visionfeed.ClassificationDataModule
  init_args:
    dataset: data/CUB_200_2011
    recipe:
      class_path: visionfeed.classification.FineGrained
      init_args:
        crop: 32
        resize: null
        center_crop: false
        mirror: 0.5
        random_resized_crop: false
        crop_area:
        - 0.08
        - 1.0
        crop_aspect:
        - 0.75
        - 1.3333333333333333
        mean:
        - 0.485
        - 0.456
        - 0.406
        std:
        - 0.229
        - 0.224
        - 0.225
    val_dataset: null
    test_dataset: null
    predict_dataset: null
    batch_size: 4
    global_batch_size: null
    eval_batch_size: null
    steps_per_epoch: null
    drop_last: false
    val_fraction: 0.1
    split_seed: 0
    group_by: null
    folds: 4
    fold: 1
    train_fraction: 1.0
    dataset_weights: null
    group_by_aspect: false
    pad_to_multiple: null
    pixel_range: null
    transform: null
    eval_transform: null
    seed: null
    num_workers: 0
    storage_options: null
    cache: null
    cache_limit: null
    on_error: raise
    compact: false
    device: null
    download: false
    download_from: null
    class_map: null
    keep_classes: null
    join_classes: false
    shots: null
    balanced: false
    bands:
    - 2
    - 1
    - 0
predictions:
  folder: predictions
  draw: false
  min_score: 0.3
schedule:
  decay: cosine
  power: 0.9
  milestones: []
  gamma: 0.1
  warmup: 0.05
  warmup_from: 0.1
best:
  metric: top1
  mode: null
report: null
init_from: null
optimizer:
  class_path: torch.optim.AdamW
  init_args:
    lr: 0.0015
    betas:
    - 0.9
    - 0.999
    eps: 1.0e-08
    weight_decay: 0.01
    amsgrad: false
    maximize: false
    foreach: null
    capturable: false
    differentiable: false
    fused: null
lr_scheduler: null
ckpt_path: null
weights_only: null
