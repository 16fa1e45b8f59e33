# An example site: hullprint run --config configs/site.yaml
# docs/settings.md lists every setting.
node: north-lock  # topics start with hullprint/north-lock/
state: /var/lib/hullprint

cameras:
  - name: approach
    source: rtsp://approach.example/stream1
    user: viewer
    password: ${APPROACH_PASSWORD}  # from the environment
    # Points are [x, y] in shares of the picture, from its top left.
    masks:  # vessels whose waterline is in here are ignored
      - [[0, 0], [1, 0], [1, 0.35], [0, 0.35]]
    zones:
      waiting-berth: [[0.6, 0.6], [1, 0.6], [1, 1], [0.6, 1]]
    lines:  # directions are as seen from the first point, looking at the second
      harbour-mouth: [[0.5, 1], [0.5, 0.35]]
  - name: chamber
    source: rtsp://chamber.example/stream1

identity:
  least_travel:  # no vessel gets from one camera to the other in less time
    - {between: [approach, chamber], seconds: 90}

mqtt:
  url: mqtt://localhost:1883
  user: hullprint
  password: ${MQTT_PASSWORD}

web:
  password: ${CONSOLE_PASSWORD}  # needed once the console listens on more than loopback

# gallery: postgresql://hullprint@postgres/hullprint  # shared between nodes; its password is PGPASSWORD
