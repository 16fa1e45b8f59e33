# docs/operations.md says what goes into `.env` and `site.yaml`, beside this file.
# The ports carry passwords without TLS, so they are published on loopback only.
name: hullprint

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  logging: {driver: local}  # this driver rotates its logs

services:
  hullprint:
    <<: *confined
    image: hullprint
    build: {context: .., dockerfile: deploy/cpu.Dockerfile}
    command: run --config /etc/hullprint/site.yaml --mqtt mqtt://mosquitto:1883 --web 0.0.0.0:8470
    env_file: .env
    ports: ["127.0.0.1:8470:8470"]
    volumes: ["./site.yaml:/etc/hullprint/site.yaml:ro", "state:/var/lib/hullprint"]
    tmpfs: [/tmp]
    depends_on: [mosquitto]
    stop_grace_period: 30s
    healthcheck:
      start_period: 10m
      test:
        - CMD
        - python
        - -c
        - |
          import os, urllib.request as web
          token = {"Authorization": "Bearer " + os.environ["CONSOLE_PASSWORD"]}
          web.urlopen(web.Request("http://127.0.0.1:8470/health", headers=token))

  mosquitto:
    <<: *confined
    image: eclipse-mosquitto:2.0
    user: mosquitto
    command:
      - sh
      - -ec
      - |
        mosquitto_passwd -b -c /tmp/passwords hullprint "$$MQTT_PASSWORD"
        mosquitto_passwd -b /tmp/passwords subscriber "$$SUBSCRIBER_PASSWORD"
        exec mosquitto -c /mosquitto/config/mosquitto.conf
    environment:
      MQTT_PASSWORD: ${MQTT_PASSWORD:?set it in .env}
      SUBSCRIBER_PASSWORD: ${SUBSCRIBER_PASSWORD:?set it in .env}
    ports: ["${BROKER_ADDRESS:-127.0.0.1}:1883:1883"]
    volumes:
      - ./mosquitto.compose.conf:/mosquitto/config/mosquitto.conf:ro
      - ./hullprint.acl:/mosquitto/config/hullprint.acl:ro
      - broker:/mosquitto/data
    tmpfs: [/tmp]

  postgres:
    <<: *confined
    profiles: [shared]
    image: pgvector/pgvector:pg17
    user: postgres
    environment:
      POSTGRES_USER: hullprint
      POSTGRES_PASSWORD: ${PGPASSWORD:-}
    ports: ["${GALLERY_ADDRESS:-127.0.0.1}:5432:5432"]
    volumes: ["gallery:/var/lib/postgresql/data"]
    tmpfs: [/tmp, "/var/run/postgresql:mode=1777"]
    shm_size: 1gb

volumes: {state: {}, broker: {}, gallery: {}}
