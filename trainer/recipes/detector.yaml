# The starter detector.
steps: 7000
batch_size: 16
trunk_rate: 0.0006
head_rate: 0.002
# Shore cameras are few among the public frames, and are what the detector is for.
frame_weights: {shore_: 18, split_: 4}
# Their moored boats often lack a label.
taught: [split_]
