# One node and its PostgreSQL. README.md shows how to make the three secrets.
name: roadstead

services:
  roadstead:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      ROADSTEAD_DATABASE: postgresql://roadstead:${POSTGRES_PASSWORD:?see deploy/README.md}@postgres/roadstead
      ROADSTEAD_SECRET_KEY: ${ROADSTEAD_SECRET_KEY:?see deploy/README.md}
      ROADSTEAD_ADMIN_TOKEN: ${ROADSTEAD_ADMIN_TOKEN:?see deploy/README.md}
    ports:
      # Plain HTTP, so only for this machine and a TLS proxy on it.
      - 127.0.0.1:8400:8400
    volumes:
      - node:/var/lib/roadstead
    depends_on:
      postgres:
        condition: service_healthy
    stop_grace_period: 80s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: roadstead
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see deploy/README.md}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the temporary server of the first start does not listen on.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=roadstead]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  node:
  postgres:
