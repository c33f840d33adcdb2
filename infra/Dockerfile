# One image for Ray's head, its workers and the MLflow server. From the repository's root:
#   docker build -f infra/Dockerfile -t spgrow .
ARG BASE=python:3.11-slim
FROM $BASE

# The default build of torch brings 3 GB of CUDA. Name an index of CPU builds to leave that out.
ARG PIP_EXTRA_INDEX_URL=""

# KubeRay's health probes call wget. Debian keeps only its current version, so it is not pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/*

COPY . /opt/spgrow
RUN pip install --no-cache-dir -c /opt/spgrow/constraints.txt "/opt/spgrow[postgres]"

# Without ray_bootstrap_config.yaml, Ray's head asks cloud metadata addresses where it runs.
RUN useradd --create-home --uid 1000 spgrow \
    && install -d -o spgrow -g spgrow /data /secrets \
    && echo '{}' >/home/spgrow/ray_bootstrap_config.yaml

# Ray's head reports even that it has opted out, unless the report has nowhere to go.
ENV RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/ \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI="" \
    MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false \
    SPGROW_RUNS=/data/runs \
    SPGROW_CACHE_DIR=/data/cache

USER 1000
WORKDIR /data
CMD ["spgrow", "--help"]
