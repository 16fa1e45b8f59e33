# From the checkout: docker build --file deploy/cpu.Dockerfile --tag hullprint .
FROM python:3.11-slim-bookworm

RUN --mount=type=bind,target=/source,rw \
    pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && useradd --uid 8470 --user-group --groups video --create-home --home-dir /var/lib/hullprint hullprint

# The state, the trunk and any engines are all kept in this user's home folder.
USER 8470
WORKDIR /var/lib/hullprint
ENV HOME=/var/lib/hullprint
VOLUME /var/lib/hullprint
EXPOSE 8470
ENTRYPOINT ["hullprint"]
CMD ["demo"]
