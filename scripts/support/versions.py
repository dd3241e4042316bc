"""The sets of Kubernetes and Helm versions to test with. HELMDRIFT_VERSIONS selects one for every script."""

import os
import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class Versions:
    kubernetes: str
    helm3: str
    helm4: str
    # Otherwise they come from conda-forge, which is quicker but lags behind.
    from_source: bool = False


SETS = {
    "oldest": Versions(kubernetes="1.29.4", helm3="3.17.1", helm4="4.0.0"),
    "default": Versions(kubernetes="1.34.3", helm3="3.19.0", helm4="4.2.0"),
    "newest": Versions(kubernetes="1.37.3", helm3="3.22.2", helm4="4.3.3", from_source=True),
}
# Flux's programs, which only the `newest` set runs. Of source-controller, only the CRDs are used.
HELM_CONTROLLER = "1.7.3"
SOURCE_CONTROLLER = "1.10.0"


def selected() -> Versions:
    name = os.environ.get("HELMDRIFT_VERSIONS") or "default"
    if name not in SETS:
        sys.exit(f"HELMDRIFT_VERSIONS is {name!r}, but must be one of: {', '.join(SETS)}")
    return SETS[name]


def minor(version: str) -> int:
    return int(version.split(".")[1])
