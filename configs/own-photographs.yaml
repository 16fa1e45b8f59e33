# An example recipe: python -m trainer train --recipe configs/own-photographs.yaml --data DIR --out DIR
# docs/training.md lists every setting.
extends: edge

# With several real photographs of each vessel, calibration sees real changes of viewpoint,
# and needs no allowance for them.
turning: {share: 0}
frozen_trunk:
  passes: {whole: 16, passing: 1, sliding: 7}
