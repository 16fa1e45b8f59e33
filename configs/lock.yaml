# A lock with a camera at each end: hullprint run --config configs/lock.yaml
# docs/setup.md is its guide.
node: lock
time_zone: Europe/Amsterdam  # for the register's days and hours

cameras:
  - name: upper
    source: rtsp://upper.example/stream1
    user: viewer
    password: ${CAMERA_PASSWORD}  # from the environment
    # Points are [x, y] in shares of the picture, from its top left.
    masks:
      - [[0, 0], [1, 0], [1, 0.4], [0, 0.4]]  # the far bank and the road
    lines:
      upper-gate: [[0.5, 1], [0.5, 0.4]]  # from the bottom up, so left and right are the picture's own
    directions:
      upper-gate: {left_to_right: downstream, right_to_left: upstream}
    zones:
      waiting: [[0.05, 0.5], [0.35, 0.5], [0.35, 1], [0.05, 1]]  # its dwell time is the wait for the lock
  - name: lower
    source: rtsp://lower.example/stream1
    user: viewer
    password: ${CAMERA_PASSWORD}
    masks:
      - [[0, 0], [1, 0], [1, 0.4], [0, 0.4]]
    lines:
      lower-gate: [[0.5, 1], [0.5, 0.4]]
    directions:
      lower-gate: {left_to_right: downstream, right_to_left: upstream}

identity:
  least_travel:  # no vessel gets through the lock in less time
    - {between: [upper, lower], seconds: 240}

limits:
  passage_days: 2600  # seven years of the register
  picture_days: 90
