# Use it together with compose.yaml. For a Jetson, set JETSON_BASE, RENDER_GID and DOCKERFILE=jetson in `.env`.
services:
  hullprint:
    build:
      dockerfile: deploy/${DOCKERFILE:-nvidia}.Dockerfile
      args: {BASE: "${JETSON_BASE:-}", RENDER_GID: "${RENDER_GID:-}"}
    runtime: nvidia
    environment: {NVIDIA_VISIBLE_DEVICES: all}
