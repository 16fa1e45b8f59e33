# Widens the context of a bundle's detector, given with --base, and trains it for about an hour on one core.
steps: 4000
batch_size: 10
wide_scenes: [416, 224]
network: wide-context
trunk_rate: 0.0004
head_rate: 0.0008
# Fixed cameras are few among the public frames, and are what the detector is for.
frame_weights: {shore_519s: 9, shore_: 15, split_: 6, canal_: 4, sooke_: 3}
# Moored boats in Split harbour often lack a label.
taught: [split_]
held_out: [shore_pyb3, split_005, canal_20130410]
# The starter was trained on those frames, so they favour the earliest weights. Measure only the last.
validations: 1
# The canal's boxes cut off cabins and cargo. These are the median differences from the crops of canal/train.
label_shifts: {canal_: [-0.035, -0.3, 0.035, -0.07]}
