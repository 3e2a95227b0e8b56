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
  max_epochs: null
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
  class_path: visionfeed.models.DetectionModel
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
    score_threshold: 0.01
    nms_threshold: 0.45
    max_boxes: 100
data:
  class_path: visionfeed.DetectionDataModule
  init_args:
    dataset:
      class_path: visionfeed.detection.VOCDetection
      init_args:
        root: data/VOCdevkit
        train: 2007/trainval
        val: 2007/test
        test: null
        classes: null
    recipe:
      class_path: visionfeed.detection.SSD
      init_args:
        priors: ssd300_voc
        size: null
        matching: true
        iou_threshold: 0.5
        variances:
        - 0.1
        - 0.2
        color: 0.5
        brightness_shift: 32.0
        contrast:
        - 0.5
        - 1.5
        saturation:
        - 0.5
        - 1.5
        hue: 18.0
        swap_channels: true
        zoom_out: 0.5
        max_zoom: 4.0
        crop_ious:
        - 0.0
        - 0.1
        - 0.3
        - 0.7
        - 0.9
        crop_scale:
        - 0.3
        - 1.0
        crop_aspect:
        - 0.5
        - 2.0
        mirror: 0.5
        mean:
        - 0.4823529411764706
        - 0.4588235294117647
        - 0.40784313725490196
        std:
        - 0.00392156862745098
        - 0.00392156862745098
        - 0.00392156862745098
    val_dataset: null
    test_dataset: null
    predict_dataset: null
    batch_size: 4
    global_batch_size: 32
    eval_batch_size: null
    steps_per_epoch: 5000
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
    keep_classes: null
    keep_empty: false
predictions:
  folder: predictions
schedule:
  decay: steps
  power: 0.9
  milestones:
  - 0.6667
  - 0.8333
  gamma: 0.1
  warmup: 0.0042
  warmup_from: 0.333
optimizer:
  class_path: torch.optim.SGD
  init_args:
    lr: 0.001
    momentum: 0.9
    dampening: 0.0
    weight_decay: 0.0005
    nesterov: false
    maximize: false
    foreach: null
    differentiable: false
    fused: null
lr_scheduler: null
ckpt_path: null
weights_only: null
