FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends tini wordnet-base \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 50000 tagvec

WORKDIR /opt/tagvec
COPY . .
# COPY keeps the modes of the clone, which a strict umask or Windows leaves unusable.
RUN chmod -R u=rwX,go=rX . && chmod a+x docker/*
RUN PIP_NO_CACHE_DIR=1 docker/install

USER tagvec
ENV AIRFLOW_HOME=/home/tagvec/airflow NUMBA_CACHE_DIR=/home/tagvec/.cache/numba
# Otherwise torch compiles some CUDA kernels as it runs, and the image has no C compiler.
ENV TORCH_DISABLE_NATIVE_JIT=1
# A new volume takes the owner of the folder that it covers; without the folder, root would own it.
RUN mkdir -p "$AIRFLOW_HOME/logs"
ENTRYPOINT ["tini", "--", "/opt/tagvec/docker/start"]
