apiVersion: 1
providers:
  - { name: veneer, type: file, options: { path: /etc/grafana/dashboards } }
