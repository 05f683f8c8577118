# GRAFANA_PASSWORD=... docker compose up -d
# All three share the host's network, which a GigE camera needs, and listen on loopback only.
name: veneer

x-common: &common
  network_mode: host
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging: { driver: local }

services:
  line:
    <<: *common
    build: { context: .., dockerfile: deploy/Dockerfile, args: { TORCH: "${TORCH:-cpu}" } }
    init: true
    read_only: true
    tmpfs: [/tmp]
    volumes: ["./config:/etc/veneer:ro", "records:/var/lib/veneer"]
    # For a GPU, set TORCH=cuda and add:
    # deploy: { resources: { reservations: { devices: [{ driver: nvidia, count: all, capabilities: [gpu] }] } } }

  prometheus:
    <<: *common
    image: prom/prometheus:v2.53.4
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
      - --web.listen-address=127.0.0.1:9090
    volumes: ["./prometheus:/etc/prometheus:ro", "metrics:/prometheus"]

  grafana:
    <<: *common
    image: grafana/grafana-oss:11.6.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: "${GRAFANA_PASSWORD:?choose a password}"
      GF_SERVER_HTTP_ADDR: 127.0.0.1
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes: { records: {}, metrics: {}, grafana: {} }
