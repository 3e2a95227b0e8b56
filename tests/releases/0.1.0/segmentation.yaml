# lightning.pytorch==2.6.6
seed_everything: 7
trainer:
  accelerator: cpu
  strategy: auto
  devices: auto
  num_nodes: 1
  precision: null
  logger: null
  callbacks:
  - class_path: visionfeed.models.BatchPicture
    init_args:
      every_n_epochs: null
  fast_dev_run: false
  max_epochs: 80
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
  num_sanity_val_steps: null
  log_every_n_steps: null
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
data:
  class_path: visionfeed.SegmentationDataModule
  init_args:
    dataset:
      class_path: visionfeed.segmentation.Cityscapes
      init_args:
        root: data/cityscapes
        train: null
        val: null
        test: null
        labels: fine
    recipe:
      class_path: visionfeed.segmentation.DFN
      init_args:
        crop: 32
        scales:
        - 0.5
        - 0.75
        - 1.0
        - 1.5
        - 1.75
        - 2.0
        mirror: 0.5
        edges: true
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
    global_batch_size: 16
    eval_batch_size: null
    steps_per_epoch: 1000
    drop_last: true
    val_fraction: 0.0
    split_seed: 0
    transform: null
    eval_transform: null
    seed: null
    num_workers: 0
    cache: null
    on_error: raise
    compact: false
    device: null
    download: false
    download_from: null
predictions:
  folder: predictions
schedule:
  decay: poly
  power: 0.9
  milestones: []
  gamma: 0.1
  warmup: 0.0
  warmup_from: 0.1
optimizer:
  class_path: torch.optim.SGD
  init_args:
    lr: 0.01
    momentum: 0.9
    dampening: 0.0
    weight_decay: 0.0001
    nesterov: false
    maximize: false
    foreach: null
    differentiable: false
    fused: null
lr_scheduler: null
ckpt_path: null
weights_only: null
