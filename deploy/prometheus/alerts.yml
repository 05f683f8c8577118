# veneer_line_in_use keeps a stopped belt and a weekend quiet. Only the disk and store alerts ignore it.
groups:
  - name: veneer
    rules:
      - alert: ControllerDown
        expr: >-
          (absent(up{process="controller"} == 1) or time() - veneer_survey_timestamp_seconds > 15)
          and on () last_over_time(veneer_line_in_use[30d]) == 1
        for: 30s
        labels: { severity: stop }
        annotations:
          summary: The controller is down or stuck, so every sheet is diverted.
          runbook: docs/runbook.md#controllerdown

      - alert: StoreFailing
        expr: >-
          veneer_problem{problem="store_failing"} == 1
        for: 15s
        labels: { severity: stop }
        annotations:
          summary: Records cannot be stored, so every sheet is diverted.
          runbook: docs/runbook.md#storefailing

      - alert: StoreLost
        expr: >-
          veneer_problem{problem="store_lost"} == 1
        for: 15s
        labels: { severity: stop }
        annotations:
          summary: The store is deleted or damaged, so every sheet is diverted.
          runbook: docs/runbook.md#storelost

      - alert: CameraFault
        expr: >-
          veneer_problem{problem=~"camera_down|camera_fault"} == 1
          and on () veneer_line_in_use == 1
        for: 15s
        labels: { severity: stop }
        annotations:
          summary: The camera gives no pictures.
          runbook: docs/runbook.md#camerafault

      - alert: NoWorker
        expr: >-
          veneer_problem{problem="no_worker"} == 1
          and on () veneer_line_in_use == 1
        for: 15s
        labels: { severity: stop }
        annotations:
          summary: No worker is inspecting.
          runbook: docs/runbook.md#noworker

      - alert: CutterDown
        expr: >-
          veneer_problem{problem=~"cutter_down|link_failing"} == 1
          and on () veneer_line_in_use == 1
        for: 15s
        labels: { severity: stop }
        annotations:
          summary: A cutter cannot be reached.
          runbook: docs/runbook.md#cutterdown

      - alert: SheetsNotInspected
        expr: >-
          veneer_problem{problem="not_inspecting"} == 1
          or sum(rate(veneer_sheets_total{outcome="not_inspected"}[5m])) / sum(rate(veneer_sheets_total[5m])) > 0.02
        for: 2m
        labels: { severity: stop }
        annotations:
          summary: More than 2% of sheets pass uninspected.
          runbook: docs/runbook.md#sheetsnotinspected

      - alert: JobsNotApplied
        expr: >-
          sum(rate(veneer_jobs_total{state!~"applied|voided"}[10m])) / sum(rate(veneer_jobs_total[10m])) > 0.05
        for: 5m
        labels: { severity: warn }
        annotations:
          summary: More than 5% of jobs are not applied.
          runbook: docs/runbook.md#jobsnotapplied

      - alert: CutterMisread
        expr: >-
          veneer_problem{problem="cutter_misread"} == 1
          and on () veneer_line_in_use == 1
        for: 30s
        labels: { severity: warn }
        annotations:
          summary: A cutter's messages are malformed, or contradict their jobs.
          runbook: docs/runbook.md#cuttermisread

      - alert: SheetsHeld
        expr: >-
          (veneer_problem{problem="holding"} == 1 and on () veneer_line_in_use == 1)
          or sum(rate(veneer_sheets_total{outcome="review"}[10m])) / sum(rate(veneer_sheets_total[10m])) > 0.05
        for: 5m
        labels: { severity: warn }
        annotations:
          summary: More than 5% of sheets are held for a person.
          runbook: docs/runbook.md#sheetsheld

      - alert: BeltDrift
        expr: >-
          veneer_problem{problem="belt_drift"} == 1
          and on () veneer_line_in_use == 1
        for: 2m
        labels: { severity: warn }
        annotations:
          summary: The empty belt or the light has changed since it was taught.
          runbook: docs/runbook.md#beltdrift

      - alert: LensDirt
        expr: >-
          veneer_problem{problem="lens_dirt"} == 1
          and on () veneer_line_in_use == 1
        for: 30s
        labels: { severity: warn }
        annotations:
          summary: There is dirt on the lens.
          runbook: docs/runbook.md#lensdirt

      - alert: InfeedHeld
        expr: >-
          veneer_problem{problem="hold_infeed"} == 1
          and on () veneer_line_in_use == 1
        for: 5m
        labels: { severity: warn }
        annotations:
          summary: The patcher has been full for five minutes.
          runbook: docs/runbook.md#infeedheld

      - alert: Overloaded
        expr: >-
          veneer_problem{problem="no_templates"} == 1
          and on () veneer_line_in_use == 1
        for: 2m
        labels: { severity: warn }
        annotations:
          summary: Templates are being given up for lack of time.
          runbook: docs/runbook.md#overloaded

      - alert: NoStock
        expr: >-
          veneer_problem{problem="no_stock"} == 1
          and on () veneer_line_in_use == 1
        for: 2m
        labels: { severity: warn }
        annotations:
          summary: Plugs are not being matched.
          runbook: docs/runbook.md#nostock

      - alert: PicturesFailing
        expr: >-
          veneer_problem{problem="pictures_failing"} == 1
        for: 1m
        labels: { severity: warn }
        annotations:
          summary: Pictures and templates cannot be saved.
          runbook: docs/runbook.md#picturesfailing

      - alert: DiskLow
        expr: >-
          veneer_problem{problem="disk_low"} == 1
        for: 5m
        labels: { severity: warn }
        annotations:
          summary: The disk is nearly full.
          runbook: docs/runbook.md#disklow

      - alert: PictureDrift
        expr: >-
          (abs(avg_over_time(veneer_brightness[10m]) / avg_over_time(veneer_brightness[6h] offset 10m) - 1) > 0.25
          or abs(avg_over_time(veneer_focus[10m]) / avg_over_time(veneer_focus[6h] offset 10m) - 1) > 0.25)
          and on () veneer_line_in_use == 1
        for: 10m
        labels: { severity: warn }
        annotations:
          summary: Brightness or focus has moved by a quarter.
          runbook: docs/runbook.md#picturedrift

      - alert: DefectRateDrift
        expr: >-
          abs(ln((sum(rate(veneer_defects_total[30m])) / sum(rate(veneer_inspected_square_meters_total[30m])))
          / (sum(rate(veneer_defects_total[6h] offset 30m)) / sum(rate(veneer_inspected_square_meters_total[6h] offset 30m))))) > 0.7
          and on () veneer_line_in_use == 1
        for: 15m
        labels: { severity: warn }
        annotations:
          summary: Defects per m² have doubled or halved.
          runbook: docs/runbook.md#defectratedrift
