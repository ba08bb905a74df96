# Run from this folder: prometheus --config.file prometheus.yaml
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yaml

scrape_configs:
  - job_name: palier
    authorization:
      # The key that "palier key create prometheus --roles auditor" shows.
      credentials_file: palier.key
    static_configs:
      - targets: ["127.0.0.1:7400"]
