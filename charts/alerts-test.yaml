# For `promtool test rules`.
rule_files: [helmdrift/alerts.yaml]
tests:
  - name: lasting faults alert, and an upgrade does not
    interval: 1m
    input_series:
      - {series: 'helmdrift_up', values: 1x40}
      - {series: 'helmdrift_drifted_objects{namespace="prod",release="shop"}', values: 0 2x40}
      - {series: 'helmdrift_drifted_objects{namespace="prod",release="blog"}', values: 0x40}
      - {series: 'helmdrift_unchecked_objects{namespace="prod",release="blog"}', values: 1x40}
      - {series: 'helmdrift_release_deployed{namespace="prod",release="shop"}', values: 1x25 0x15}
      - {series: 'helmdrift_release_deployed{namespace="prod",release="blog"}', values: 0x40}
    promql_expr_test:
      - expr: count by (alertname, release) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (alertname, release) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="HelmReleaseDrifted",release="shop"}', value: 1}
          - {labels: '{alertname="HelmReleaseNotDeployed",release="blog"}', value: 1}
          - {labels: '{alertname="HelmReleaseUnchecked",release="blog"}', value: 1}
  - name: a watch that is blind, and then gone, alerts
    interval: 1m
    input_series:
      - {series: 'helmdrift_up', values: 0x15}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples: [{labels: '{alertname="HelmdriftDown"}', value: 1}]
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples: [{labels: '{alertname="HelmdriftDown"}', value: 1}]
