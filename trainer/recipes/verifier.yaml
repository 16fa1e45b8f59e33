# The verifier of the starter bundle. Frames with other names get the defaults.
groups:
  "": {}
  photo_: {frames: 420, wholes: 1, scenery: 0, false_boxes: 0}
  shore_: {frames: 180, wholes: 2, scenery: 2, false_boxes: 3}
  sooke_: {frames: 60, scenery: 2}
  # The canal's boxes cut off cabins and cargo, so its whole vessels come from --crops.
  canal_: {frames: 110, wholes: 0, parts: 0, several: 0, scenery: 1, false_boxes: 1}
  # Moored boats in Split harbour often lack a label.
  split_: {frames: 110, scenery: 0, false_boxes: 0}
crops: 230
held_out: [shore_pyb3, shore_f1q1, sooke_]
