"""Usage: conda_install.py FOLDER PACKAGE...  Runs in the virtual environment that holds py-rattler."""

import asyncio
import sys

import rattler  # type: ignore[import-not-found]


async def install(prefix: str, packages: list[str]) -> None:
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, target_prefix=prefix, show_progress=False)


asyncio.run(install(sys.argv[1], sys.argv[2:]))
