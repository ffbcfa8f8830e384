FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends tini wordnet-base \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 50000 tagvec

WORKDIR /opt/tagvec
COPY . .
RUN PIP_NO_CACHE_DIR=1 docker/install

USER tagvec
ENV AIRFLOW_HOME=/home/tagvec/airflow NUMBA_CACHE_DIR=/home/tagvec/.cache/numba
# A new volume takes the owner of the folder that it covers; without the folder, root would own it.
RUN mkdir -p "$AIRFLOW_HOME/logs"
ENTRYPOINT ["tini", "--", "/opt/tagvec/docker/start"]
