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
  max_epochs: 30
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
  class_path: visionfeed.models.SegmentationModel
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
    width: 4
    edge_weight: 0.1
    class_weights: null
    window: null
    window_stride: null
    scales: null
    flip: false
    num_channels: null
data:
  class_path: visionfeed.SegmentationDataModule
  init_args:
    dataset: data/cityscapes
    recipe:
      class_path: visionfeed.segmentation.DeepLab
      init_args:
        crop: 32
        base_size: 40
        scale_range:
        - 0.75
        - 1.5
        mirror: 0.5
        randaugment: 0
        magnitude: 0.3333333333333333
        jitter: true
        brightness:
        - 0.5
        - 1.5
        contrast:
        - 0.5
        - 1.5
        saturation:
        - 0.5
        - 2.0
        hue: 18.0
        noise: 0.0
        rotation: 0.0
        rotation_chance: 0.5
        edges: false
        edge_width: 7
        ignore_aware_edges: false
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
    folds: null
    fold: 0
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
    class_map:
      car: vehicle
      bus: vehicle
      train: null
    keep_classes: null
    join_classes: false
    shots: null
    balanced: false
    bands: null
    tile: 48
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
  metric: miou
  mode: null
report: null
init_from: null
optimizer:
  class_path: torch.optim.AdamW
  init_args:
    lr: 0.001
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
