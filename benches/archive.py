#!/usr/bin/env python3
"""Time the archive on a history from make_history.py.

    archive.py HISTORY EVERYWHERE_BINARY

The history has the shape `usual` or `opencode`. It is only read, through links or a copy in a temporary home, and no
timer is installed. docs/performance.md has figures.
"""

import argparse
import os
import shutil
import sqlite3
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

STORES = [".claude/projects", ".codex/sessions"]
DATABASE = ".local/share/opencode/opencode.db"


def size(folder: Path) -> int:
    return sum(path.stat().st_blocks * 512 for path in folder.rglob("*"))


def change_one_session(path: Path) -> None:
    """Adds a part to a session of median size, as OpenCode does during a turn."""
    with closing(sqlite3.connect(path)) as database, database:
        ids = [row[0] for row in database.execute("SELECT aggregate_id FROM event_sequence ORDER BY seq")]
        session = ids[len(ids) // 2]
        database.execute(
            "INSERT INTO part SELECT id || ?, id, session_id, 0, 0, ? FROM message WHERE session_id = ? LIMIT 1",
            (str(time.time_ns()), '{"type": "text", "text": "One more word."}', session),
        )
        database.execute("UPDATE event_sequence SET seq = seq + 1 WHERE aggregate_id = ?", (session,))


def measure(binary: str, history: Path, home: Path) -> None:
    def run(*arguments: str) -> float:
        start = time.perf_counter()
        # With nothing on PATH, `setup` finds no scheduler and no agent.
        variables = {"HOME": str(home), "PATH": str(home / "none")}
        subprocess.run([binary, *arguments], env=variables, capture_output=True, check=True)
        return (time.perf_counter() - start) * 1000

    def row(name: str, *arguments: str, prepare: Callable[[], None] = lambda: None) -> None:
        times = []
        for _ in range(30):
            prepare()
            times.append(run(*arguments))
        print(f"{name}: median {statistics.median(times):.1f} ms, slowest {max(times):.1f} ms", flush=True)

    has_database = (history / DATABASE).exists()
    stores = [DATABASE] if has_database else STORES
    for store in stores:
        (home / store).parent.mkdir(parents=True)
        if has_database:
            shutil.copy(history / store, home / store)
        else:
            (home / store).symlink_to(history / store)
    run("index")
    row("list, with no archive", "session", "list")
    spent = run("setup", "--yes")
    whole = size(history / ".local") if has_database else sum(size(history / store) for store in stores)
    packed = size(home / ".local/share/everywhere/archive")
    print(f"archiving {whole / 1e6:.0f} MB: {spent / 1000:.1f} s, into {packed / 1e6:.0f} MB ({packed / whole:.0%})")
    run("sweep")
    row("sweep with nothing to do", "sweep")
    if has_database:
        row("sweep after one session changed", "sweep", prepare=lambda: change_one_session(home / DATABASE))
    print(f"doctor, which reads every copy back: {run('doctor') / 1000:.1f} s")
    row("list, with all archived", "session", "list")
    for store in stores:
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
