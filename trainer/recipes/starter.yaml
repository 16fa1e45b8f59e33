# Trains the shipped identity models from scratch. The model card has the command.
extends: edge
warm_start: false
held_out: 0.33
most_made_up: 200
turning: {learn: true}
mcformer:
  schedule: {epochs: 35, rate: 0.003}
completion:
  schedule: {epochs: 45, rate: 0.003}
patches:
  schedule: {epochs: 30, rate: 0.008}
