"""Installs pinned programs into a cache, without root: from conda-forge, or built from their Go modules."""

import contextlib
import fcntl
import os
import shutil
import subprocess
import sys
import venv
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import go
from .versions import HELM_CONTROLLER, selected


@dataclass(frozen=True)
class Tool:
    """Programs that share a folder."""

    version: str
    conda_packages: list[str]
    from_source: bool = False


CACHE = Path(os.environ.get("HELMDRIFT_TOOLS") or Path.home() / ".cache/helmdrift-tools")
VERSIONS = selected()


def under_test(version: str, packages: list[str], companions: list[str]) -> Tool:
    """A build from source takes the place of `packages`. The companions always come from conda-forge."""
    return Tool(version, companions if VERSIONS.from_source else packages + companions, VERSIONS.from_source)


TOOLS = {
    "kubernetes": under_test(
        VERSIONS.kubernetes,
        [f"kubernetes-server={VERSIONS.kubernetes}", f"kubernetes-client={VERSIONS.kubernetes}", "etcd=3.4.16"],
        ["openssl=3"],
    ),
    "helm3": under_test(VERSIONS.helm3, [f"kubernetes-helm={VERSIONS.helm3}"], []),
    # helmfile's package depends on a Helm, which a build from source then overwrites.
    "helm4": under_test(VERSIONS.helm4, [f"kubernetes-helm={VERSIONS.helm4}"], ["helmfile=1.5.2"]),
    "helm-controller": Tool(HELM_CONTROLLER, [], from_source=True),
    "web": Tool("1", ["curl=8", "jq=1"]),
    "go": Tool("1.26", ["go-nocgo=1.26"]),
    "lint": Tool("0.11", ["shellcheck=0.11", "actionlint=1.7", "ruff=0.16", "mypy=2.3"]),
    "rust": Tool("1.95", ["rust=1.95"]),
}


def bin_dir(name: str) -> Path:
    """The folder with the programs of one entry of TOOLS, which is installed on first use."""
    tool = TOOLS[name]
    prefix = CACHE / f"{name}-{tool.version}"
    stamp = prefix / ".installed"
    # Each folder has its own lock, so that a long build delays only those who need it.
    with locked(f".{prefix.name}.lock"):
        if not stamp.exists() or stamp.read_text().split() != tool.conda_packages:
            shutil.rmtree(prefix, ignore_errors=True)
            if tool.conda_packages:
                print(f"Installing {', '.join(tool.conda_packages)} into {prefix}", file=sys.stderr)
                with locked(".lock"):
                    subprocess.run([*installer(), prefix, *tool.conda_packages], check=True, stdout=subprocess.DEVNULL)
            if tool.from_source:
                print(f"Building {name} {tool.version} into {prefix}, which takes some minutes", file=sys.stderr)
                if name in go.PROGRAMS:
                    go.build(go_command(), VERSIONS, name, prefix / "bin")
                else:
                    go.build_helm_controller(go_command(), prefix)
            stamp.write_text(" ".join(tool.conda_packages))
    return prefix / "bin"


@contextlib.contextmanager
def locked(name: str) -> Iterator[None]:
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / name).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def go_command() -> Path:
    return Path(shutil.which("go") or bin_dir("go") / "go")


def installer() -> list[str]:
    """A command that takes a folder and package names."""
    if shutil.which("micromamba"):
        return ["micromamba", "create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix"]
    python = CACHE / "rattler/bin/python"
    if not python.exists():
        venv.create(CACHE / "rattler", with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "py-rattler>=0.20,<1"], check=True)
    return [str(python), str(Path(__file__).with_name("conda_install.py"))]
