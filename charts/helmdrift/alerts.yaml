groups:
  - name: helmdrift
    rules:
      - alert: HelmReleaseDrifted
        expr: max by (namespace, release) (helmdrift_drifted_objects) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.release }} has drifted. Run: kubectl helmdrift audit {{ $labels.release }} -n {{ $labels.namespace }}"
      - alert: HelmReleaseNotDeployed
        expr: min by (namespace, release) (helmdrift_release_deployed) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The last revision of {{ $labels.release }} failed or has not finished."
      - alert: HelmReleaseUnchecked
        expr: max by (namespace, release) (helmdrift_unchecked_objects) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "helmdrift cannot check all objects of {{ $labels.release }}. Its log says why."
      - alert: HelmdriftDown
        expr: helmdrift_up == 0 or absent(helmdrift_up)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: helmdrift is not running or cannot read the releases, so drift goes unnoticed.
