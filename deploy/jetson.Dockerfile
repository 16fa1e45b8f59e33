# On the Jetson: docker build --file deploy/jetson.Dockerfile --build-arg BASE=IMAGE --build-arg RENDER_GID=N --tag hullprint .
# IMAGE is NVIDIA's TensorRT image that fits the JetPack and has Python 3.11 or later, such as 25.04-py3-igpu.
ARG BASE
FROM ${BASE}
# The number of the Jetson's own group `render`, without which CUDA finds no GPU.
ARG RENDER_GID

# TensorRT comes from the base image. Neither it nor onnxruntime-gpu has a wheel for a Jetson.
RUN --mount=type=bind,target=/source,rw \
    pip install --no-cache-dir --constraint /source/constraints.txt /source "cuda-bindings>=12.8,<13" \
    && groupadd --non-unique --gid "${RENDER_GID:?set it to the number that getent group render prints}" gpu \
    && useradd --uid 8470 --user-group --groups video,gpu --create-home --home-dir /var/lib/hullprint hullprint

# The state, the trunk and any engines are all kept in this user's home folder.
USER 8470
WORKDIR /var/lib/hullprint
ENV HOME=/var/lib/hullprint
VOLUME /var/lib/hullprint
EXPOSE 8470
ENTRYPOINT ["hullprint"]
CMD ["demo"]
