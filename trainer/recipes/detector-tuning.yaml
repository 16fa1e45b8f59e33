# Goes on from a bundle's detector, given with --base. Wide scenes hold a long hull from bow to stern.
steps: 400
batch_size: 8
wide_scenes: [448, 192]
trunk_rate: 0.00005
head_rate: 0.0002
# Split harbour is left out, because its moored boats often lack a label.
frame_weights: {canal_: 18, shore_: 14, sooke_: 4, split_: 0}
# The canal's boxes cut off cabins and cargo. These are the median differences from the crops of canal/train.
label_shifts: {canal_: [-0.035, -0.3, 0.035, -0.07]}
