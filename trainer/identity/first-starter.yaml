# The recipe of the first starter bundle. Later bundles store their recipe in their graphs.
crop: [224, 112]
frozen_trunk:
  name: dinov2-small
mcformer:
  schedule: {epochs: 40}
  landmarks: 32
  correlation_set: 64
  correlation_schedule: {epochs: 4, rate: 0.0003}
  fusion_schedule: {epochs: 8, rate: 0.0003}
completion:
  schedule: {epochs: 40}
