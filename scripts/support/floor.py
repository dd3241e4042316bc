"""What the API server itself needs for a release: curl sends every request at once, and discards the answers."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from . import control_plane


def values_in(text: str) -> Iterator[Any]:
    while text := text.lstrip():
        value, end = json.JSONDecoder().raw_decode(text)
        yield value
        text = text[end:]


class Requests:
    def __init__(self, folder: Path, objects: str, shell: Callable[[str], str], release: str, namespace: str) -> None:
        """`objects` are JSON values, one after another. `shell` returns a command's output."""
        self.folder = folder
        self.paths: list[str] = []
        folder.mkdir()
        marks = {"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": namespace}
        for number, body in enumerate(values_in(objects)):
            root = f"/{'apis' if '/' in body['apiVersion'] else 'api'}/{body['apiVersion']}"
            resources = json.loads(shell(f"kubectl get --raw {root}"))["resources"]
            resource = next(it for it in resources if it["kind"] == body["kind"] and "/" not in it["name"])
            metadata = body["metadata"]
            scope = f"/namespaces/{metadata['namespace']}" if resource["namespaced"] else ""
            self.paths.append(f"{root}{scope}/{resource['name']}/{metadata['name']}")
            metadata["annotations"] = {**(metadata.get("annotations") or {}), **marks}
            metadata["labels"] = {**(metadata.get("labels") or {}), "app.kubernetes.io/managed-by": "Helm"}
            (folder / f"{number}.json").write_text(json.dumps(body, separators=(",", ":")))

    def command(self, kubeconfig: Path, reads: bool) -> str:
        cluster = json.loads(kubeconfig.read_text())["clusters"][0]["cluster"]
        # The server indents its answers for curl's own user agent.
        common = f"""cacert {cluster["certificate-authority"]}\nfail\noutput /dev/null\nuser-agent floor
            oauth2-bearer {control_plane.TOKEN}"""
        requests = [f"url {cluster['server']}{path}\n{common}" for path in self.paths if reads]
        requests += [
            f"""url {cluster["server"]}{path}?dryRun=All&fieldManager=helm&fieldValidation=Ignore\n{common}
            request PATCH\nheader Content-Type:application/apply-patch+yaml\ndata-binary @{self.folder}/{number}.json"""
            for number, path in enumerate(self.paths)
        ]
        config = self.folder / f"{kubeconfig.name}-{reads}.curl"
        config.write_text("\nnext\n".join(requests))
        return f"curl --parallel --parallel-max 128 --no-progress-meter --fail-early --config {config}"
