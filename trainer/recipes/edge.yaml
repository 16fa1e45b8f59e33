# Both papers' models and the patch head, on one frozen DINOv2-S. It starts from the starter's weights, and trains on a
# CPU.
warm_start: true
crop: [224, 168]  # taller than a hull, so that thin stripes along it fill more patches
texture: false
defaults: {match_probability: 0.9, returning_share: 0.75}
frozen_trunk:
  name: dinov2-small
  taps: [2, 4, 6, 8, 10, 12]
  taps_apart: true
  histograms: true
  channels: 537
  passes: {whole: 2, passing: 1, sliding: 1}
  passes_of_sighting: {given: 1, whole: 2}
  augmentation: {occlusion: 0.2, exposure: 0.2}
mcformer:
  hidden: 192
  layers: 1
  partial_share: 0.25
  schedule: {epochs: 20, least_steps: 40, rate: 0.001, vessels: 32, windows: 2}
  landmarks: 32
  correlation_set: 64
  correlation_schedule: {epochs: 4, rate: 0.0003}
  fusion_schedule: {epochs: 8, rate: 0.0003}
  joint_schedule: {epochs: 8, rate: 0.001, vessels: 32, windows: 2}
completion:
  components: 10
  variational: false  # it scores worse: see trainer/networks/README.md
  hidden: 192
  width: 128
  memory: 16
  partial_share: 0.35
  schedule: {epochs: 20, least_steps: 40, rate: 0.001, vessels: 32, windows: 2}
patches:
  hidden: 256
  folds: true
  raw_width: 64
  dropout: 0.1
  temperature: 0.05
  schedule: {epochs: 30, least_steps: 100, rate: 0.002, vessels: 32, windows: 2}
