# From the checkout: docker build --file deploy/nvidia.Dockerfile --tag hullprint .
# CUDA 13, cuDNN and TensorRT come as wheels. The host needs driver 580 or later, and the NVIDIA Container Toolkit.
FROM python:3.11-slim-bookworm

# onnxruntime-gpu overwrites onnxruntime's files, so onnxruntime is uninstalled first.
RUN --mount=type=bind,target=/source,rw \
    pip install --no-cache-dir --constraint /source/constraints.txt "/source[tensorrt]" \
    && pip uninstall --yes onnxruntime \
    && pip install --no-cache-dir --constraint /source/constraints.txt "onnxruntime-gpu[cuda,cudnn]" \
    && useradd --uid 8470 --user-group --groups video --create-home --home-dir /var/lib/hullprint hullprint
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility,video

# The state, the trunk and any engines are all kept in this user's home folder.
USER 8470
WORKDIR /var/lib/hullprint
ENV HOME=/var/lib/hullprint
VOLUME /var/lib/hullprint
EXPOSE 8470
ENTRYPOINT ["hullprint"]
CMD ["demo"]
