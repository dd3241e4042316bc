"""Installs pinned programs from conda-forge into a cache, without root."""

import fcntl
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

KUBERNETES = os.environ.get("HELMDRIFT_KUBERNETES", "1.34.3")
HELM3 = os.environ.get("HELMDRIFT_HELM3", "3.19.0")
PACKAGES = {
    "kubernetes": [f"kubernetes-server={KUBERNETES}", f"kubernetes-client={KUBERNETES}", "etcd=3.4.16", "openssl=3"],
    "helm3": [f"kubernetes-helm={HELM3}"],
    "helm4": ["kubernetes-helm=4.2.0", "helmfile=1.5.2"],
    "lint": ["shellcheck=0.11", "actionlint=1.7", "ruff=0.16", "mypy=2.3"],
    "rust": ["rust=1.95"],
}
CACHE = Path(os.environ.get("HELMDRIFT_TOOLS") or Path.home() / ".cache/helmdrift-tools")


def bin_dir(name: str) -> Path:
    """The folder with the programs of one entry of PACKAGES, which is installed on first use."""
    packages = PACKAGES[name]
    prefix = CACHE / f"{name}-{packages[0].partition('=')[2]}"
    stamp = prefix / ".installed"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text().split() != packages:
            print(f"Installing {', '.join(packages)} into {prefix}", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            subprocess.run([*installer(), str(prefix), *packages], check=True, stdout=subprocess.DEVNULL)
            stamp.write_text(" ".join(packages))
    return prefix / "bin"


def installer() -> list[str]:
    """A command that takes a folder and package names."""
    if shutil.which("micromamba"):
        return ["micromamba", "create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix"]
    python = CACHE / "rattler/bin/python"
    if not python.exists():
        venv.create(CACHE / "rattler", with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", "py-rattler>=0.20,<1"], check=True)
    return [str(python), str(Path(__file__).with_name("conda_install.py"))]
