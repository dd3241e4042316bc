"""A throwaway control plane on loopback: real etcd and kube-apiserver, and no nodes."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from . import tools, versions

TOKEN = "admin-token"
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "None", "users": ["system:apiserver"]}, {"level": "Metadata"}],
}
# Before Kubernetes 1.30, admission policies are a beta API that is off by default.
BETA_POLICIES = [
    "--feature-gates=ValidatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
]


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


class ControlPlane:
    def __init__(self, folder: Path, stack: contextlib.ExitStack) -> None:
        self.folder = folder
        self.stack = stack
        self.programs = tools.bin_dir("kubernetes")
        self.helms = {major: tools.bin_dir(f"helm{major}") for major in (3, 4)}
        self.web_tools = tools.bin_dir("web")
        self.port, self.etcd_port, self.etcd_peer_port = free_ports(3)
        self.kubeconfig = self.write_kubeconfig("kubeconfig", self.port)

    def environment(self, helm: int = 4) -> dict[str, str]:
        """The caller's environment, with this cluster in place of any that the caller has configured."""
        return {
            **{name: value for name, value in os.environ.items() if not name.startswith(("HELM_", "KUBE"))},
            "PATH": os.pathsep.join(
                [str(self.helms[helm]), str(self.programs), os.environ["PATH"], str(self.web_tools)]
            ),
            "KUBECONFIG": str(self.kubeconfig),
            "KUBECACHEDIR": str(self.folder / "kube-cache"),
            "HELMFILE_UPGRADE_NOTICE_DISABLED": "1",
            **{f"HELM_{kind}_HOME": str(self.folder / f"helm{helm}-{kind}") for kind in ("CACHE", "CONFIG", "DATA")},
        }

    def write_kubeconfig(self, name: str, port: int) -> Path:
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": f"{self.folder}/certs/apiserver.crt"}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "admin", "user": {"token": TOKEN}}],
            "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "admin"}}],
        }
        path = self.folder / name
        path.touch(mode=0o600)
        path.write_text(json.dumps(config))
        return path

    def spawn(self, command: str, extra: Sequence[str] = (), tool: str = "kubernetes") -> "subprocess.Popen[bytes]":
        program, *arguments = command.split()
        with (self.folder / f"{program}.log").open("w") as log:
            argv = [str(tools.bin_dir(tool) / program), *arguments, *extra]
            process = subprocess.Popen(
                argv, cwd=self.folder, env=self.environment(), stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def start_api_server(self, audit: bool, flags: Sequence[str]) -> None:
        self.spawn("openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=sandbox -keyout ca.key -out ca.crt").wait()
        (self.folder / "tokens.csv").write_text(f"{TOKEN},admin,admin,system:masters\n")
        if audit:
            (self.folder / "audit.json").write_text(json.dumps(AUDIT_POLICY))
            flags = [*flags, "--audit-policy-file=audit.json", "--audit-log-path=audit.log"]
        if versions.minor(tools.VERSIONS.kubernetes) < 30:
            flags = [*flags, *BETA_POLICIES]
        client, peer = (f"http://127.0.0.1:{port}" for port in (self.etcd_port, self.etcd_peer_port))
        self.spawn(f"""etcd --data-dir etcd --listen-client-urls {client} --advertise-client-urls {client}
            --listen-peer-urls {peer} --initial-advertise-peer-urls {peer} --initial-cluster default={peer}""")
        # With aggregator routing and a service range on loopback, a chart's webhooks dial nothing else.
        server = self.spawn(
            f"""kube-apiserver --etcd-servers {client} --cert-dir certs --secure-port {self.port}
            --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none
            --enable-aggregator-routing --service-cluster-ip-range 127.96.0.0/16 --allow-privileged
            --token-auth-file tokens.csv --client-ca-file ca.crt --authorization-mode RBAC
            --service-account-issuer https://127.0.0.1
            --service-account-key-file ca.key --service-account-signing-key-file ca.key""",
            flags,
        )
        deadline = time.monotonic() + 120
        while not (self.answers("/readyz") and self.answers("/api/v1/namespaces/default")):
            if server.poll() is not None or time.monotonic() > deadline:
                sys.exit("kube-apiserver did not start:\n" + (self.folder / "kube-apiserver.log").read_text()[-2000:])
            time.sleep(0.3)

    def answers(self, path: str) -> bool:
        command = [str(self.programs / "kubectl"), "get", "--raw", path]
        return subprocess.run(command, env=self.environment(), capture_output=True, check=False).returncode == 0

    def start_controllers(self) -> None:
        self.spawn("""kube-controller-manager --kubeconfig kubeconfig --secure-port 0 --leader-elect=false
            --service-account-private-key-file ca.key --root-ca-file ca.crt --flex-volume-plugin-dir volume-plugins""")

    def start_helm_controller(self) -> None:
        """No source-controller runs, so the caller must give each HelmChart its artifact."""
        crds = str(tools.bin_dir("helm-controller").parent / "crds")
        for verb in (["create"], ["wait", "--for=condition=Established"]):
            command = [str(self.programs / "kubectl"), *verb, "-f", crds]
            subprocess.run(command, env=self.environment(), stdout=subprocess.DEVNULL, check=True)
        self.spawn(
            """helm-controller --metrics-addr 0 --health-addr 0 --requeue-dependency 1s
            --feature-gates DirectSourceFetch=true""",
            tool="helm-controller",
        )


@contextlib.contextmanager
def running(*, audit: bool = False, controllers: bool = False, flags: Sequence[str] = ()) -> Iterator[ControlPlane]:
    """Starts a control plane. Leaving the block, also on a signal, stops it and deletes its files."""
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    with contextlib.ExitStack() as stack:
        plane = ControlPlane(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="helmdrift-"))), stack)
        plane.start_api_server(audit, flags)
        if controllers:
            plane.start_controllers()
        yield plane
