# Add to .gitlab-ci.yml, replace OWNER, and set these variables:
#   KUBECONFIG       a file variable
#   HELMDRIFT_TOKEN  a project access token with the role Reporter and the scope api, to post the note
#   HELM_IMAGE       the image that you deploy with, so that the same Helm renders. It needs sh, curl, jq and tar
helmdrift:
  image:
    name: $HELM_IMAGE
    entrypoint: [""]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    DOWNLOADS: https://github.com/OWNER/helmdrift/releases/download/v0.1.0
    ARCHIVE: helmdrift-0.1.0-linux-amd64.tar.gz
  script:
    - mkdir .helmdrift && cd .helmdrift
    - curl -fsSL -O "$DOWNLOADS/$ARCHIVE" -O "$DOWNLOADS/checksums.txt"
    - grep "  $ARCHIVE" checksums.txt | sha256sum -c -
    - tar -xzf "$ARCHIVE" && cd ..
    - env -u HELMDRIFT_TOKEN .helmdrift/kubectl-helmdrift upgrade shop ./chart --install -n prod -f prod.yaml
      --fail-on reject,destroy,rollout --color always -o junit=helmdrift.xml -o markdown=helmdrift.md
  after_script:
    - .helmdrift/post-report helmdrift.md
  artifacts:
    when: always
    reports:
      junit: helmdrift.xml
