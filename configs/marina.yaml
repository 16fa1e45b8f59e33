# A marina with a camera at the entrance and one over a pontoon: hullprint run --config configs/marina.yaml
# docs/setup.md is its guide.
node: marina
time_zone: Europe/Rome  # for the register's days and hours

cameras:
  - name: entrance
    source: rtsp://entrance.example/stream1
    user: viewer
    password: ${CAMERA_PASSWORD}  # from the environment
    # Points are [x, y] in shares of the picture, from its top left.
    lines:
      mouth: [[0.5, 1], [0.5, 0.4]]  # from the bottom up, so left and right are the picture's own
    directions:
      mouth: {left_to_right: inbound, right_to_left: outbound}
  - name: pontoon
    source: rtsp://pontoon.example/stream1
    user: viewer
    password: ${CAMERA_PASSWORD}
    masks:
      - [[0, 0], [1, 0], [1, 0.4], [0, 0.4]]  # the quay, and the boats of other pontoons
    zones:  # each around the water in which the middle of a boat's waterline lies
      A1: [[0.05, 0.55], [0.33, 0.55], [0.33, 0.85], [0.05, 0.85]]
      A2: [[0.37, 0.55], [0.6, 0.55], [0.6, 0.85], [0.37, 0.85]]
      A3: [[0.64, 0.55], [0.95, 0.55], [0.95, 0.85], [0.64, 0.85]]
    berths: [A1, A2, A3]

stays:
  arrival_s: 120  # a boat that only turns in a berth has no stay

limits:
  picture_days: 180  # frames and clips last for a season
