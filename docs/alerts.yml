# Prometheus alerts for Klamm. metrics.md describes them, and the scrape job that they expect:
# one for each cluster, whose name begins with "klamm".
groups:
  # With a scrape every 5 s, one of these fires within 15 s of the last write that a partition took.
  - name: klamm-outages
    interval: 1s
    rules:
      - alert: KlammClusterDown
        expr: max by (job) (up{job=~"klamm.*"}) == 0
        for: 5s
        labels: {severity: critical}
        annotations:
          summary: No process of {{ $labels.job }} answers.

      - alert: KlammNodeDown
        expr: up{job=~"klamm.*"} == 0
        for: 5s
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: KlammQuorumLost
        expr: max by (job) (klamm_quorum_has_leader) == 0
        for: 5s
        labels: {severity: critical}
        annotations:
          summary: No node of {{ $labels.job }} reaches a majority of the controllers.

      - alert: KlammNodeCutOff
        expr: klamm_quorum_has_leader == 0 and on (job) max by (job) (klamm_quorum_has_leader) == 1
        for: 5s
        labels: {severity: critical}
        annotations:
          summary: Node {{ $labels.node }} is cut off from the active controller, and gives clients an outdated view.

      # One alert for all causes, so that it goes on firing when one turns into another.
      - alert: KlammPartitionsUnwritable
        expr: max by (job) (klamm_health_conditions{severity="critical", condition!="no_quorum"}) > 0
        for: 5s
        labels: {severity: critical}
        annotations:
          summary: >-
            Partitions of {{ $labels.job }} take no writes:
            {{- range printf "max by (condition) (klamm_health_conditions{job=%q, severity='critical'}) > 0" $labels.job | query | sortByLabel "condition" }}
            {{ .Labels.condition }}{{ end }}. klamm doctor gives the details.

      - alert: KlammConnectionsRefused
        expr: increase(klamm_refused_connections_total[1m]) > 0
        for: 5s
        labels: {severity: critical}
        annotations:
          summary: Node {{ $labels.node }} turns clients away, at a limit on its connections.

  - name: klamm-reserves
    rules:
      - alert: KlammDegraded
        expr: max by (job, condition) (klamm_health_conditions{condition=~"broker_down|voter_down|storage_refusing|under_replicated"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has less in reserve than it should: {{ $labels.condition }}."

      - alert: KlammDiskFilling
        expr: klamm_log_dir_usable_bytes / klamm_log_dir_capacity_bytes < 0.1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Less than a tenth of {{ $labels.dir }} on node {{ $labels.node }} is free.

      - alert: KlammRiskyLayout
        expr: max by (job, condition) (klamm_health_conditions{condition=~"single_replica|min_isr_one|empty_broker"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.job }} does not make use of all its brokers: {{ $labels.condition }}."
