# From the repository's root: docker build --file deploy/Dockerfile --tag roadstead .
ARG PYTHON=3.11

FROM python:${PYTHON}-slim AS build
ARG EXTRAS=postgres,s3
WORKDIR /source
COPY . .
RUN python -m venv /opt/roadstead \
 && /opt/roadstead/bin/pip install --no-cache-dir --constraint constraints.txt ".[${EXTRAS}]"

FROM python:${PYTHON}-slim
# git fetches agents' git+ requirements. tini collects the processes that agents leave behind.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends git tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --create-home --home-dir /var/lib/roadstead roadstead
COPY --from=build /opt/roadstead /opt/roadstead
ENV PATH=/opt/roadstead/bin:$PATH \
    HOME=/var/lib/roadstead \
    ROADSTEAD_DATA=/var/lib/roadstead/data \
    ROADSTEAD_HOST=0.0.0.0
USER 10001
WORKDIR /var/lib/roadstead
VOLUME /var/lib/roadstead
EXPOSE 8400
HEALTHCHECK --start-period=60s --timeout=10s \
  CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.getenv('ROADSTEAD_PORT', 8400))); c.request('GET', '/health'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["tini", "--", "roadstead"]
CMD ["serve"]
