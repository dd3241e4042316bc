"""Downloads Go modules, and builds Kubernetes, Helm and helm-controller from theirs."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from .versions import HELM_CONTROLLER, SOURCE_CONTROLLER, Versions, minor

# For each tool, the main package of each of its programs.
PROGRAMS = {
    "kubernetes": {
        "kube-apiserver": "k8s.io/kubernetes/cmd/kube-apiserver",
        "kube-controller-manager": "k8s.io/kubernetes/cmd/kube-controller-manager",
        "kubectl": "k8s.io/kubernetes/cmd/kubectl",
        # At the version that Kubernetes requires.
        "etcd": "go.etcd.io/etcd/server/v3",
    },
    "helm3": {"helm": "helm.sh/helm/v3/cmd/helm"},
    "helm4": {"helm": "helm.sh/helm/v4/cmd/helm"},
}
# No inlining and no debug information: the programs compile faster, and only tests run them.
BUILD_FLAGS = ["-trimpath", "-gcflags=all=-l -dwarf=false"]
# helm-controller needs a newer Go than the others, which `go` downloads as a module.
FLUX_TOOLCHAIN = "go1.27.3"
BUILD_SETTINGS = {"CGO_ENABLED": "0", "GOWORK": "off", "GOGC": "400"}


def download(go: Path, module: str, environment: dict[str, str] | None = None) -> Path:
    """The source of a module, such as `k8s.io/api@v0.37`."""
    command = [str(go), "mod", "download", "-json", module]
    result = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=False)
    answer = json.loads(result.stdout)
    if "Error" in answer:
        sys.exit(answer["Error"])
    return Path(answer["Dir"])


def go_mod(go: Path, versions: Versions) -> str:
    """One module for all the programs, so that the libraries that they share are compiled once."""
    upstream = (download(go, f"k8s.io/kubernetes@v{versions.kubernetes}") / "go.mod").read_text()
    # Kubernetes takes its own libraries from ./staging, which its module leaves out. 1.X.Y publishes them as v0.X.Y.
    libraries = re.findall(r"(\S+) => \./staging/", upstream)
    library_version = "v0" + versions.kubernetes.removeprefix("1")
    lines = [
        "module tools",
        *re.findall(r"^go \S+", upstream, re.MULTILINE),
        f"require k8s.io/kubernetes v{versions.kubernetes}",
        f"require helm.sh/helm/v3 v{versions.helm3}",
        f"require helm.sh/helm/v4 v{versions.helm4}",
        *(f"replace {library} => {library} {library_version}" for library in libraries),
    ]
    return "\n".join(lines) + "\n"


def linker_flags(versions: Versions) -> str:
    """Sets the version variables, as each project's release build does."""
    variables = {
        "k8s.io/component-base/version.gitVersion": f"v{versions.kubernetes}",
        "k8s.io/component-base/version.gitMajor": "1",
        "k8s.io/component-base/version.gitMinor": minor(versions.kubernetes),
        "helm.sh/helm/v3/internal/version.version": f"v{versions.helm3}",
        "helm.sh/helm/v3/pkg/chartutil.k8sVersionMinor": minor(versions.kubernetes),
        "helm.sh/helm/v4/internal/version.version": f"v{versions.helm4}",
    }
    return "-ldflags=-s -w " + " ".join(f"-X {name}={value}" for name, value in variables.items())


def build(go: Path, versions: Versions, tool: str, folder: Path) -> None:
    """Builds one entry of PROGRAMS into `folder`."""
    environment = {**os.environ, **BUILD_SETTINGS}
    with tempfile.TemporaryDirectory() as module:

        def run(*arguments: str) -> None:
            subprocess.run([go, *arguments], cwd=module, env=environment, check=True, stdout=subprocess.DEVNULL)

        Path(module, "go.mod").write_text(go_mod(go, versions))
        # Resolves the imports of every program, so that each build gets the same versions of the libraries.
        run("list", "-mod=mod", "-deps", *(package for programs in PROGRAMS.values() for package in programs.values()))
        for name, package in PROGRAMS[tool].items():
            run("build", *BUILD_FLAGS, linker_flags(versions), "-o", str(folder.resolve() / name), package)


def build_helm_controller(go: Path, prefix: Path) -> None:
    """Builds Flux's helm-controller into `prefix`/bin, and copies the CRDs that it needs to `prefix`/crds."""
    environment = {**os.environ, **BUILD_SETTINGS, "GOTOOLCHAIN": FLUX_TOOLCHAIN}
    controller = download(go, f"github.com/fluxcd/helm-controller@v{HELM_CONTROLLER}", environment)
    sources = download(go, f"github.com/fluxcd/source-controller@v{SOURCE_CONTROLLER}", environment)
    (prefix / "crds").mkdir(parents=True)
    for module in (controller, sources):
        for crd in (module / "config/crd/bases").iterdir():
            shutil.copyfile(crd, prefix / "crds" / crd.name)
    with tempfile.TemporaryDirectory() as folder:
        # Its go.mod takes its API from ./api, which is published as a module of its own.
        modfile = Path(folder, "go.mod")
        modfile.write_text(re.sub(r"replace .* => \./api\n", "", (controller / "go.mod").read_text()))
        shutil.copyfile(controller / "go.sum", Path(folder, "go.sum"))
        program = str(prefix.resolve() / "bin/helm-controller")
        command = [str(go), "build", "-mod=mod", f"-modfile={modfile}", *BUILD_FLAGS, "-ldflags=-s -w", "-o", program]
        subprocess.run(command, cwd=controller, env=environment, check=True)
