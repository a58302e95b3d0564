#!/usr/bin/env python3
"""Time the archive on a history from make_history.py.

    archive.py HISTORY EVERYWHERE_BINARY

The history is only read, through links in a temporary home, and no timer is installed. docs/archive.md has figures.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

STORES = [".claude/projects", ".codex/sessions"]


def size(folder: Path) -> int:
    return sum(path.stat().st_blocks * 512 for path in folder.rglob("*"))


def measure(binary: str, history: Path, home: Path) -> None:
    def run(*arguments: str) -> float:
        start = time.perf_counter()
        # With nothing on PATH, `setup` finds no scheduler and no agent.
        variables = {"HOME": str(home), "PATH": str(home / "none")}
        subprocess.run([binary, *arguments], env=variables, capture_output=True, check=True)
        return (time.perf_counter() - start) * 1000

    def row(name: str, *arguments: str) -> None:
        times = [run(*arguments) for _ in range(30)]
        print(f"{name}: median {statistics.median(times):.1f} ms, slowest {max(times):.1f} ms", flush=True)

    for store in STORES:
        (home / store).parent.mkdir()
        (home / store).symlink_to(history / store)
    run("index")
    row("list, with no archive", "session", "list")
    spent = run("setup", "--yes")
    whole, packed = sum(size(history / store) for store in STORES), size(home / ".local/share/everywhere/archive")
    print(f"archiving {whole / 1e6:.0f} MB: {spent / 1000:.1f} s, into {packed / 1e6:.0f} MB ({packed / whole:.0%})")
    run("sweep")
    row("sweep with nothing to do", "sweep")
    row("list, with all archived", "session", "list")
    for store in STORES:
        (home / store).unlink()
    print(f"first list after all are deleted: {run('session', 'list') / 1000:.1f} s")
    row("list, with all deleted", "session", "list")
    row("search of tool output, with all deleted", "session", "search", "in:output error")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("history", type=os.path.abspath)
    parser.add_argument("everywhere", type=os.path.abspath)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        measure(options.everywhere, Path(options.history), Path(home))


if __name__ == "__main__":
    main()
