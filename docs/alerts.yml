# Example Prometheus alert rules for Decant. They use only the totals, which need no
# credentials and are served while Pinot is down.
groups:
  - name: decant
    rules:
      - alert: DecantDown
        expr: up{job="decant"} == 0
        for: 1m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Its clients cannot query."

      - alert: DecantCannotReachPinot
        expr: decant_brokers_up == 0 or decant_controller_up == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.instance }} gets no answer from the controller, or from any broker."

      - alert: DecantViewQuarantined
        expr: max(decant_quarantined_views) > 0
        labels: {severity: page}
        annotations:
          summary: A view gave a wrong answer and is no longer used. The log has both answers.

      - alert: DecantCatalogUnreachable
        expr: decant_catalog_age_seconds > 30
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot read the catalog, so it builds nothing and refuses statements."

      - alert: DecantFreshnessUnknown
        expr: decant_freshness_check_age_seconds > 30
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot check a base table, and forwards all its queries."

      - alert: DecantViewUnusable
        expr: decant_unusable_views > 0 and decant_freshness_check_age_seconds <= 30
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A view's base table is gone or has changed. Create the view again.

      - alert: DecantBuildsFailing
        expr: decant_failing_builds > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot build some buckets. SHOW MATERIALIZED VIEWS says why."

      - alert: DecantSinkFailing
        expr: max(decant_failing_sinks) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A sink cannot write. SHOW SINKS says why.

      # Set the wait above the longest REFRESH EVERY period.
      - alert: DecantBucketsStayStale
        expr: min(decant_stale_buckets) > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: Stale buckets are not being rebuilt, so their time is read from the base table.

      # Set the limit above the longest REFRESH EVERY period, and leave the rule out if you keep MANUAL snapshots.
      - alert: DecantViewLags
        expr: min(decant_lag_seconds) > 7200
        labels: {severity: warning}
        annotations:
          summary: A view's stored rows are hours behind its inputs. SHOW MATERIALIZED VIEWS says which.

      - alert: DecantPlansFailing
        expr: |
          sum(rate(decant_query_misses_total{reason="query_failed"}[10m]))
            > 0.05 * sum(rate(decant_query_hits_total[10m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Many plans fail and are followed by the original query, which costs Pinot both.

      - alert: DecantInternalErrors
        expr: increase(decant_query_misses_total{reason="internal_error"}[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} hit a fault of its own, and forwarded the query. Its log has the stack."

      - alert: DecantCatalogNeedsRecovery
        expr: decant_catalog_needs_recovery == 1
        labels: {severity: critical}
        annotations:
          summary: "The catalog of {{ $labels.instance }} is lost or behind. Start it on the right one, or run decant recover."
