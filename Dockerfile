# The context holds the static program of each architecture, as amd64/kubectl-helmdrift and arm64/kubectl-helmdrift.
FROM scratch
ARG TARGETARCH
COPY $TARGETARCH/kubectl-helmdrift $TARGETARCH/LICENSE /
USER 65532:65532
ENTRYPOINT ["/kubectl-helmdrift"]
