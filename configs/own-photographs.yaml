# An example recipe: python -m trainer train --recipe configs/own-photographs.yaml --data DIR --out DIR
# trainer/recipes/README.md lists every setting.
extends: edge

# This site sees all vessels from the same side,
# so do not train for a change of viewpoint.
turning: {share: 0}
frozen_trunk:
  passes_of_sighting: {given: 1, whole: 4}
