# Trains the shipped identity models from scratch. The model card has the command.
extends: edge
warm_start: false
held_out: 0.3
most_made_up: 420
turning: {learn: true}
known_fleets: true
frozen_trunk:
  tuning_schedule: {epochs: 14, rate: 0.001, vessels: 16, windows: 2}
mcformer:
  schedule: {epochs: 35, rate: 0.003}
completion:
  schedule: {epochs: 45, rate: 0.003}
patches:
  schedule: {epochs: 75, rate: 0.004}
