# Every setting of release 8d60a84, each with a value that is not its default.
node: north-lock
state: /var/lib/hullprint
gallery: postgresql://hullprint@db.example/hullprint
models: /var/lib/hullprint/bundle
trunk: /var/lib/hullprint/trunk
backend: cpu
precision: fp32
threads: 3
log_format: json

cameras:
  - name: approach
    source: rtsp://approach.example/stream1
    user: viewer
    password: ${APPROACH_PASSWORD}
    transport: udp
    decoder: cuda
    folder_fps: 2
    masks:
      - [[0, 0], [1, 0], [1, 0.35]]
    zones:
      berth: [[0.6, 0.6], [1, 0.6], [1, 1]]
    lines:
      mouth: [[0.5, 1], [0.5, 0.35]]
    pose:
      latitude: 54.3211
      longitude: 10.1402
      height_m: 25
      heading: 40
      tilt: -5
      roll: 1
      field_of_view: 60
      centre: [0.49, 0.51]
  - {name: chamber, source: chamber.mp4}

detect: {rate_hz: 4, idle_rate_hz: 2, sweep_s: 30}
track: {start_score: 0.5, keep_score: 0.2, confirm_frames: 4, lost_s: 6, moored_lost_s: 200, most_tracks: 50}

identity:
  match_probability: 0.95
  new_probability: 0.6
  returning_share: 0.3
  smallest_px: 64
  moving_score: 0.5
  still_score: 0.7
  completion: false
  most_views: 8
  least_travel:
    - {between: [approach, chamber], seconds: 90}

mqtt:
  url: mqtts://broker.example:8883
  user: hullprint
  password: 123456
  # These three have to exist, and are not read until the daemon connects.
  ca_file: site.yaml
  certificate_file: site.yaml
  key_file: site.yaml
  embedded_port: 1884
  home_assistant: true

web: {enabled: false, address: "127.0.0.1:8471", token: example-token, password: example-password}

limits:
  waiting_events: 1000
  least_free_mb: 500
  passages: 50000
  passage_days: 365
  pictures_mb: 100
  picture_days: 30

ais:
  source: tcp://receiver.example:10110
  start: 2026-06-01T12:00:00Z
  day_first: true
  alive_s: 30
  silent_s: 600
