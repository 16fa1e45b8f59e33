# An example recipe: python -m trainer train --recipe configs/own-photographs.yaml --data DIR --out DIR
# docs/training.md lists every setting.
extends: edge

# For a site whose cameras all see vessels from the same side: no return is seen from another.
turning: {share: 0}
frozen_trunk:
  passes_of_sighting: {given: 1, whole: 4}
