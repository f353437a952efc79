# The service on PostgreSQL and Redis. docs/deployment.md has the three commands that start it.
name: steadyplant

x-steadyplant: &steadyplant
  # One image for all, which the service `migrate` builds.
  image: steadyplant:local
  pull_policy: never
  environment:
    STEADYPLANT_DATABASE_URL: postgresql://steadyplant@postgres/steadyplant
    STEADYPLANT_BROKER_URL: redis://redis
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?Put a POSTGRES_PASSWORD of your own in .env}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-after-migration: &after-migration
  restart: unless-stopped
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

services:
  migrate:
    <<: *steadyplant
    build: .
    command: [migrate]
    depends_on:
      postgres: { condition: service_healthy }

  api:
    <<: [*steadyplant, *after-migration]
    command: [api]
    ports:
      - ${PUBLISH:-127.0.0.1:8000}:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      start_period: 2m

  worker:
    <<: [*steadyplant, *after-migration]
    command: [worker]
    healthcheck:
      test: [CMD-SHELL, 'steadyplant workers | grep -q "^$$(hostname):"']
      interval: 30s
      start_period: 2m

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: steadyplant
      POSTGRES_PASSWORD: *password
    volumes:
      - store:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, since the server that first sets up the volume listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=steadyplant]
      interval: 5s
      start_period: 30s

  redis:
    image: redis:7
    restart: unless-stopped
    # It needs no volume: the queue is in the store, and lost messages are sent again.
    command: [redis-server, --save, "", --maxmemory-policy, noeviction]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  store:
