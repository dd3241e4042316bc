"""Builds the program."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent.parent


def binary(*flags: str) -> Path:
    """Runs `cargo build` with `flags`, and returns where the program is."""
    if not shutil.which("cargo"):
        sys.exit("This needs Rust 1.95 or later, with cargo on PATH.")
    command = ["cargo", "build", "--locked", "--message-format=json-render-diagnostics", *flags]
    result = subprocess.run(command, cwd=PROJECT, stdout=subprocess.PIPE, check=False)
    if result.returncode:
        sys.exit(result.returncode)
    messages = [json.loads(line) for line in result.stdout.splitlines()]
    return Path(next(message["executable"] for message in messages if message.get("executable")))
