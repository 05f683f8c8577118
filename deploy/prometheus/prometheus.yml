global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: veneer
    static_configs:
      - targets: ["127.0.0.1:8750"]
        labels: { process: controller }
    # The camera, each worker and a simulated cutter serve their own metrics. The controller lists where.
    http_sd_configs:
      - url: http://127.0.0.1:8750/targets
        refresh_interval: 5s
