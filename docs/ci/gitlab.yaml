# Add to .gitlab-ci.yml. Set KUBECONFIG as a file variable, HELMDRIFT_URL to the address of a Linux archive, and
# HELM_IMAGE to the image that you deploy with, so that the same Helm renders. It needs sh, wget and tar.
helmdrift:
  image:
    name: $HELM_IMAGE
    entrypoint: [""]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - wget -qO- "$HELMDRIFT_URL" | tar -xz kubectl-helmdrift
    - ./kubectl-helmdrift upgrade shop ./chart --install -n prod -f prod.yaml
      --fail-on reject,destroy --color always -o junit=helmdrift.xml -o markdown=helmdrift.md
  artifacts:
    when: always
    expose_as: helmdrift
    paths: [helmdrift.md]
    reports:
      junit: helmdrift.xml
