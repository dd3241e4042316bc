"""The releases of a helmfile as Flux HelmReleases, with the status that helm-controller leaves after a deploy."""

import contextlib
import functools
import http.server
import json
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any


def crd(group: str, version: str, kind: str, plural: str) -> dict[str, Any]:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": version, "served": True, "storage": True, "schema": schema}]
    spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": versions}
    head = {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition"}
    return {**head, "metadata": {"name": f"{plural}.{group}"}, "spec": spec}


def helm_release(release: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    source = {"kind": "HelmRepository", "name": "charts", "namespace": "default"}
    return {
        "apiVersion": "helm.toolkit.fluxcd.io/v2",
        "kind": "HelmRelease",
        "metadata": {"name": release["name"], "namespace": release["namespace"]},
        "spec": {"chart": {"spec": {"chart": "bench", "version": "*", "sourceRef": source}}, "values": values},
    }


def as_list(items: list[dict[str, Any]]) -> str:
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items})


@contextlib.contextmanager
def deployed(shell: Callable[[str, str], str], folder: Path) -> Iterator[list[str]]:
    """Writes helmreleases.json from helmfile.yaml, and serves the chart. Gives the list of the chart's downloads."""
    downloads: list[str] = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, format: str, *arguments: Any) -> None:
            if self.path.endswith(".tgz"):
                downloads.append(self.path)

    shell("helm package chart -d served && helm repo index served", "")
    kinds = [
        crd("helm.toolkit.fluxcd.io", "v2", "HelmRelease", "helmreleases"),
        crd("source.toolkit.fluxcd.io", "v1", "HelmRepository", "helmrepositories"),
    ]
    shell("kubectl create -f - && kubectl wait crd --all --for=condition=Established", as_list(kinds))
    handler = functools.partial(Handler, directory=str(folder / "served"))
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        spec = {"url": f"http://127.0.0.1:{server.server_port}"}
        head = {"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "HelmRepository"}
        live = [{**head, "metadata": {"name": "charts"}, "spec": spec}]
        releases = json.loads((folder / "helmfile.yaml").read_text().removeprefix("releases: "))
        for release in releases:
            name, namespace = release["name"], release["namespace"]
            values = json.loads(shell(f"helm get values {name} -n {namespace} -o json", ""))
            history = [{"name": name, "namespace": namespace, "version": 1, "chartName": "bench"}]
            live.append(
                {**helm_release(release, values), "status": {"storageNamespace": namespace, "history": history}}
            )
        shell("kubectl apply --server-side --field-manager=kustomize-controller -f -", as_list(live))
        changed = [{**old, **helm_release(new, new["values"][0])} for old, new in zip(live[1:], releases)]
        (folder / "helmreleases.json").write_text(as_list(changed))
        yield downloads
        server.shutdown()
