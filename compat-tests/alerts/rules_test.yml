# For promtool test rules. Every alert fires here once, and none does for what passes by itself.
rule_files: [../../docs/alerts.yml]
evaluation_interval: 5s

tests:
  - name: an election, a move and another job's target raise nothing
    interval: 5s
    input_series:
      - {series: 'up{job="klamm", instance="a"}', values: 1x60}
      - {series: 'up{job="web", instance="w"}', values: 0x60}
      - {series: 'klamm_quorum_has_leader{job="klamm", node="1"}', values: 1 0 1x58}
      - {series: 'klamm_health_conditions{job="klamm", node="1", condition="offline_partitions", severity="critical"}', values: 0 3 0x58}
      - {series: 'klamm_health_conditions{job="klamm", node="1", condition="moving", severity="notice"}', values: 4x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[5m])', eval_time: 5m, exp_samples: []}

  - name: one process goes, and then the other
    interval: 5s
    input_series:
      - {series: 'up{job="klamm", instance="a"}', values: 0x6}
      - {series: 'up{job="klamm", instance="b"}', values: 1 1 1 0x3}
    alert_rule_test:
      - alertname: KlammNodeDown
        eval_time: 10s
        exp_alerts:
          - exp_labels: {job: klamm, instance: a, severity: warning}
            exp_annotations: {summary: a does not answer.}
      - {alertname: KlammClusterDown, eval_time: 10s}
      - alertname: KlammClusterDown
        eval_time: 20s
        exp_alerts:
          - exp_labels: {job: klamm, severity: critical}
            exp_annotations: {summary: No process of klamm answers.}

  - name: one node loses the controller, and then all do, beside a healthy cluster
    interval: 5s
    input_series:
      - {series: 'klamm_quorum_has_leader{job="klamm", node="1"}', values: 0x6}
      - {series: 'klamm_quorum_has_leader{job="klamm", node="2"}', values: 1 1 1 0x3}
      - {series: 'klamm_quorum_has_leader{job="klamm-other", node="1"}', values: 1x6}
    alert_rule_test:
      - alertname: KlammNodeCutOff
        eval_time: 10s
        exp_alerts:
          - exp_labels: {job: klamm, node: "1", severity: critical}
            exp_annotations: {summary: "Node 1 is cut off from the active controller, and gives clients an outdated view."}
      - {alertname: KlammQuorumLost, eval_time: 10s}
      - {alertname: KlammNodeCutOff, eval_time: 20s}
      - alertname: KlammQuorumLost
        eval_time: 20s
        exp_alerts:
          - exp_labels: {job: klamm, severity: critical}
            exp_annotations: {summary: No node of klamm reaches a majority of the controllers.}

  - name: a stall turns into too few replicas
    interval: 5s
    input_series:
      - {series: 'klamm_health_conditions{job="klamm", node="1", condition="writes_stalled", severity="critical"}', values: 2 2 0 0}
      - {series: 'klamm_health_conditions{job="klamm", node="1", condition="under_min_isr", severity="critical"}', values: 0 0 2 2}
    alert_rule_test:
      - alertname: KlammPartitionsUnwritable
        eval_time: 10s
        exp_alerts:
          - exp_labels: {job: klamm, severity: critical}
            exp_annotations: {summary: "Partitions of klamm take no writes: under_min_isr. klamm doctor gives the details."}

  - name: clients are turned away for a moment
    interval: 5s
    input_series:
      - {series: 'klamm_refused_connections_total{job="klamm", node="1"}', values: 0 7x20}
    alert_rule_test:
      - alertname: KlammConnectionsRefused
        eval_time: 10s
        exp_alerts:
          - exp_labels: {job: klamm, node: "1", severity: critical}
            exp_annotations: {summary: "Node 1 turns clients away, at a limit on its connections."}
      - {alertname: KlammConnectionsRefused, eval_time: 90s}

  - name: reserves
    interval: 1m
    input_series:
      - {series: 'klamm_health_conditions{job="klamm", node="1", condition="under_replicated", severity="warning"}', values: 5x61}
      - {series: 'klamm_health_conditions{job="klamm", node="1", condition="single_replica", severity="warning"}', values: 1x61}
      - {series: 'klamm_log_dir_usable_bytes{job="klamm", node="1", dir="/data"}', values: 9x61}
      - {series: 'klamm_log_dir_capacity_bytes{job="klamm", node="1", dir="/data"}', values: 100x61}
    alert_rule_test:
      - {alertname: KlammDegraded, eval_time: 1m}
      - alertname: KlammDegraded
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: klamm, condition: under_replicated, severity: warning}
            exp_annotations: {summary: "klamm has less in reserve than it should: under_replicated."}
      - alertname: KlammDiskFilling
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: klamm, node: "1", dir: /data, severity: warning}
            exp_annotations: {summary: Less than a tenth of /data on node 1 is free.}
      - alertname: KlammRiskyLayout
        eval_time: 1h
        exp_alerts:
          - exp_labels: {job: klamm, condition: single_replica, severity: info}
            exp_annotations: {summary: "klamm does not make use of all its brokers: single_replica."}
