rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a healthy line is quiet
    interval: 1m
    input_series:
      - { series: 'up{process="controller"}', values: 1x120 }
      - { series: 'veneer_line_in_use', values: 1x120 }
      - { series: 'veneer_sheets_total{outcome="clear"}', values: 0+60x120 }
      - { series: 'veneer_sheets_total{outcome="not_inspected"}', values: 0+1x120 }
      - { series: 'veneer_sheets_total{outcome="review"}', values: 0+1x120 }
      - { series: 'veneer_jobs_total{state="applied"}', values: 0+60x120 }
      - { series: 'veneer_jobs_total{state="expired"}', values: 0+1x120 }
      - { series: 'veneer_brightness', values: 200x120 }
      - { series: 'veneer_inspected_square_meters_total', values: 0+100x120 }
      - { series: 'veneer_defects_total', values: 0+500x120 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 120m
        exp_samples: []

  - name: each problem alerts while the line is in use
    interval: 1m
    input_series:
      - { series: 'up{process="controller"}', values: 1x120 }
      - { series: 'veneer_line_in_use', values: 1x120 }
      - { series: 'veneer_problem{problem="camera_fault"}', values: 1x120 }
      - { series: 'veneer_problem{problem="no_worker"}', values: 1x120 }
      - { series: 'veneer_problem{problem="cutter_down"}', values: 1x120 }
      - { series: 'veneer_problem{problem="lens_dirt"}', values: 1x120 }
      - { series: 'veneer_problem{problem="hold_infeed"}', values: 1x120 }
      - { series: 'veneer_problem{problem="no_templates"}', values: 1x120 }
      - { series: 'veneer_problem{problem="no_stock"}', values: 1x120 }
      - { series: 'veneer_problem{problem="store_failing"}', values: 1x120 }
      - { series: 'veneer_problem{problem="disk_low"}', values: 1x120 }
      - { series: 'veneer_problem{problem="cutter_misread"}', values: 1x120 }
      - { series: 'veneer_problem{problem="store_lost"}', values: 1x120 }
      - { series: 'veneer_problem{problem="pictures_failing"}', values: 1x120 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - { labels: '{alertname="CameraFault"}', value: 1 }
          - { labels: '{alertname="NoWorker"}', value: 1 }
          - { labels: '{alertname="CutterDown"}', value: 1 }
          - { labels: '{alertname="LensDirt"}', value: 1 }
          - { labels: '{alertname="InfeedHeld"}', value: 1 }
          - { labels: '{alertname="Overloaded"}', value: 1 }
          - { labels: '{alertname="NoStock"}', value: 1 }
          - { labels: '{alertname="StoreFailing"}', value: 1 }
          - { labels: '{alertname="DiskLow"}', value: 1 }
          - { labels: '{alertname="CutterMisread"}', value: 1 }
          - { labels: '{alertname="StoreLost"}', value: 1 }
          - { labels: '{alertname="PicturesFailing"}', value: 1 }

  - name: a stopped belt is quiet, even with the camera and the cutter switched off
    interval: 1m
    input_series:
      - { series: 'up{process="controller"}', values: 1x120 }
      - { series: 'veneer_line_in_use', values: 0x120 }
      - { series: 'veneer_problem{problem="holding"}', values: 1x120 }
      - { series: 'veneer_problem{problem="belt_drift"}', values: 1x120 }
      - { series: 'veneer_sheets_total{outcome="clear"}', values: 500x120 }
      - { series: 'veneer_problem{problem="camera_fault"}', values: 1x120 }
      - { series: 'veneer_problem{problem="no_worker"}', values: 1x120 }
      - { series: 'veneer_problem{problem="cutter_down"}', values: 1x120 }
      - { series: 'veneer_problem{problem="lens_dirt"}', values: 1x120 }
      - { series: 'veneer_problem{problem="hold_infeed"}', values: 1x120 }
      - { series: 'veneer_problem{problem="no_templates"}', values: 1x120 }
      - { series: 'veneer_problem{problem="no_stock"}', values: 1x120 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples: []

  - name: a computer shut down for the weekend is quiet
    interval: 1m
    input_series:
      - { series: 'up{process="controller"}', values: 1x60 0x60 }
      - { series: 'veneer_line_in_use', values: 1x10 0x49 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 70m
        exp_samples: []

  - name: a controller that dies in use alerts for as long as it is down
    interval: 1m
    input_series:
      - { series: 'up{process="controller"}', values: 1x10 0x200 }
      - { series: 'veneer_line_in_use', values: 1x10 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 200m
        exp_samples:
          - { labels: '{alertname="ControllerDown"}', value: 1 }

  - name: so does one that answers but has stopped working
    interval: 1m
    input_series:
      - { series: 'up{process="controller"}', values: 1x120 }
      - { series: 'veneer_line_in_use', values: 1x120 }
      - { series: 'veneer_survey_timestamp_seconds', values: 0x120 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - { labels: '{alertname="ControllerDown"}', value: 1 }

  - name: losses and drift
    interval: 1m
    input_series:
      - { series: 'up{process="controller"}', values: 1x120 }
      - { series: 'veneer_line_in_use', values: 1x120 }
      - { series: 'veneer_sheets_total{outcome="clear"}', values: 0+60x120 }
      - { series: 'veneer_sheets_total{outcome="not_inspected"}', values: 0+5x120 }
      - { series: 'veneer_sheets_total{outcome="review"}', values: 0+5x120 }
      - { series: 'veneer_problem{problem="belt_drift"}', values: 1x120 }
      - { series: 'veneer_jobs_total{state="applied"}', values: 0+60x120 }
      - { series: 'veneer_jobs_total{state="expired"}', values: 0+9x120 }
      - { series: 'veneer_brightness', values: 200x95 120x25 }
      - { series: 'veneer_inspected_square_meters_total', values: 0+100x120 }
      - { series: 'veneer_defects_total', values: 0+500x80 42000+2000x39 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 120m
        exp_samples:
          - { labels: '{alertname="SheetsNotInspected"}', value: 1 }
          - { labels: '{alertname="JobsNotApplied"}', value: 1 }
          - { labels: '{alertname="SheetsHeld"}', value: 1 }
          - { labels: '{alertname="BeltDrift"}', value: 1 }
          - { labels: '{alertname="PictureDrift"}', value: 1 }
          - { labels: '{alertname="DefectRateDrift"}', value: 1 }
