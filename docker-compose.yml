# Set the three secrets first, for example in a .env file. See docs/deployment.md.
services:
  redis:
    image: redis:7-alpine
    # The coordinator queues its jobs again by itself, so Redis needs no disk.
    command: ["redis-server", "--port", "6379", "--save", "", "--requirepass", "${REDIS_PASSWORD:?set REDIS_PASSWORD}"]
    networks: [queue]
    restart: unless-stopped

  coordinator:
    build: .
    command: ["romcert", "serve", "--host", "0.0.0.0", "--port", "8600", "--data", "/data"]
    environment:
      ROMCERT_TOKEN: ${ROMCERT_TOKEN:?set ROMCERT_TOKEN}
      ROMCERT_READ_TOKEN: ${ROMCERT_READ_TOKEN:-}
      ROMCERT_REDIS_URL: redis://:${REDIS_PASSWORD:?set REDIS_PASSWORD}@redis:6379/0
    ports: ["127.0.0.1:8600:8600"]
    volumes: ["data:/data"]
    networks: [default, queue]
    depends_on: [redis]
    restart: unless-stopped

  runner:
    build: .
    command: ["romcert", "runner"]
    environment:
      ROMCERT_URL: http://coordinator:8600
      ROMCERT_TOKEN: ${ROMCERT_TOKEN:?set ROMCERT_TOKEN}
      ROMCERT_REDIS_URL: redis://:${REDIS_PASSWORD:?set REDIS_PASSWORD}@redis:6379/0
    deploy:
      replicas: 2
    networks: [default, queue]
    depends_on: [coordinator]
    restart: unless-stopped

  worker:
    build: .
    command: ["romcert", "worker", "romcert_solvers.examples:heat", "--host", "0.0.0.0", "--port", "9001"]
    environment:
      ROMCERT_WORKER_TOKEN: ${ROMCERT_WORKER_TOKEN:?set ROMCERT_WORKER_TOKEN}
    restart: unless-stopped

networks:
  queue:
    internal: true

volumes:
  data:
