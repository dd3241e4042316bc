"""Measures `watch`: how soon it tells of an edit, its memory, and its requests while nothing changes."""

import json
import re
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

IDLE_SECONDS = 20


def memory_mib(process: int, field: str) -> float:
    """Needs Linux."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) / 1024


def measure(shell: Callable[[str], str], environment: dict[str, str], log: Path, objects: int, seconds: int) -> None:
    """`log` is the server's audit log."""

    def requests() -> int:
        entries = [json.loads(line) for line in log.read_text().splitlines() if '"helmdrift/' in line]
        return sum(entry["verb"] != "watch" for entry in entries)

    def row(what: str, seconds: str = "", mib: str = "") -> None:
        print(f"| watch, {releases * 100:,} objects | {what} | {seconds} | | {mib} |", flush=True)

    releases = max(objects // 100, 1)
    for number in range(releases):
        shell(f"helm install r{number} chart -n watch-{number} --create-namespace --set apps=20")
    command, start = ["kubectl-helmdrift", "watch", "-A", "-o", "json"], time.monotonic()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as watch:
        try:
            assert watch.stdout
            first = watch.stdout.readline()
            assert first.startswith(b"Watching"), first
            row("the first audit", f"{time.monotonic() - start:.3f}", f"{memory_mib(watch.pid, 'VmHWM'):.0f}")
            before = requests()
            time.sleep(IDLE_SECONDS)
            row(f"{requests() - before} requests in {IDLE_SECONDS} idle seconds, of {before} since the start")

            delays: list[float] = []
            sizes: list[float] = []
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                number = len(delays) // 2 % releases
                for change, expected in (("edited=yes", "drifted"), ("edited-", "resolved")):
                    start = time.monotonic()
                    shell(f"kubectl label deployment r{number}-0 -n watch-{number} {change}")
                    event = json.loads(watch.stdout.readline())
                    delays.append(time.monotonic() - start)
                    assert (event["event"], event["release"]) == (expected, f"r{number}"), event
                sizes.append(memory_mib(watch.pid, "VmRSS"))
            row(f"from the start of kubectl to the event, median of {len(delays)}", f"{statistics.median(delays):.3f}")
            row("the slowest", f"{max(delays):.3f}")
            row(f"memory after a tenth of {seconds} seconds of edits", mib=f"{sizes[len(sizes) // 10]:.0f}")
            row("memory at their end", mib=f"{sizes[-1]:.0f}")
        finally:
            watch.terminate()
