# Goes on from the detector of `detector-wide`, given with --base, with things that only look like vessels.
extends: detector-wide
seed: 1
steps: 5400
decoys: 0.9
