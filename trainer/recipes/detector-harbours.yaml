# Goes on from the detector of `detector-decoys`, given with --base, with rafted boats, harbour works and captions.
extends: detector-decoys
seed: 2
steps: 4600
decoys: 0.45
structures: 0.6
rafts: 0.35
kept_share: 0.5
# `week_` are the canal's snapshots with the boxes of their `train` rows. The model card names the last two sets.
frame_weights: {shore_519s: 9, shore_: 15, split_: 6, canal_: 2, week_: 3, sooke_: 3, seaships_: 4, irssd_: 3}
