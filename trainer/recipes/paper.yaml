# The papers' own settings. Each model has its own trunk, which is trained too. It needs a GPU.
crop: [256, 128]
loop: {workers: 8}

mcformer:
  trunk: {name: vit-base}
  augmentation: {scenery: false, occlusion: 0, grey_patch: 0.5}
  partial_share: 0
  width: 768
  parts: 3
  landmarks: 5
  loss: {metric: triplet, margin: 0.3, start: 0.5, floor: 0.5}
  schedule: &stage
    {epochs: 100, warm_up_share: 0.1, optimiser: sgd, rate: 0.001, weight_decay: 0.0001, vessels: 32, windows: 4}
  correlation_schedule: *stage
  fusion_schedule: *stage

completion:
  trunk: {name: resnet50}
  augmentation: {scenery: false, occlusion: 0, colour_jitter: 0.2, part_erasing: 0.5}
  hidden: 1024
  width: 512
  memory: 256
  components: 6
  streams: adversarial
  frozen_trunk_top: [0.1666, 0.6666]  # epochs 5 to 20
  loss: {metric: triplet, margin: 0.3, start: 1, floor: 0.1}
  schedule:
    epochs: 30
    warm_up_share: 0.1667
    optimiser: adam
    rate: 0.0003
    trunk_rate: 0.0001
    weight_decay: 0.0001
    vessels: 16
    windows: 4
