#!/usr/bin/env python3
"""Time saving, recalling and syncing with a memory repo of many records.

    memory.py EVERYWHERE_BINARY [--records 5000] [--seed 1] [--keep HOME]

Needs `pip install pyte`. docs/performance.md explains the rows.
"""

import argparse
import functools
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

from make_history import Claude, Words
from sessions import step, write


def measure(binary: str, home: Path, records: int, words: Words) -> None:
    def run(*arguments: str) -> float:
        variables = {"HOME": str(home), "PATH": os.environ["PATH"], "EVERYWHERE_SUMMARIZER": "offline"}
        start = time.perf_counter()
        subprocess.run([binary, *arguments], env=variables, cwd="/", capture_output=True, check=True)
        return (time.perf_counter() - start) * 1000

    def add(age: int, prompts: int) -> Claude:
        session = Claude(words, datetime.now(UTC) - timedelta(hours=age))
        write(home, session, functools.partial(step, session), lambda _: session.prompts == prompts)
        return session

    def recall() -> float:
        return run("recall", "--", *words.prose(40).split()[1:3])

    def forget_unpushed() -> float:
        session = add(1, 3)
        run("save", session.id)
        return run("forget", session.id, "--yes")

    def row(name: str, times: list[float]) -> None:
        print(f"{name}: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms", flush=True)

    transcripts = [home / add(age + 2, 3).path() for age in range(records)]
    print(f"backfill: {run('save', '--since', '2000-01-01', '--yes') / records:.0f} ms for each record", flush=True)
    for transcript in transcripts[1000:]:
        transcript.unlink()
    run("index")
    row("save", [run("save", add(1, 20).id) for _ in range(15)])
    run("index")
    row("recall", [recall() for _ in range(60)])
    row("recall after a session began", [(add(1, 1), recall())[1] for _ in range(15)])
    row("context", [run("context", "--project", add(1, 1).cwd) for _ in range(10)])
    subprocess.run(["git", "init", "--quiet", "--bare", home / "remote.git"], check=True)
    run("sync", "--remote", str(home / "remote.git"))
    row("sync with nothing new", [run("sync") for _ in range(5)])
    row("forget an unpushed record", [forget_unpushed() for _ in range(3)])
    shutil.rmtree(home / ".claude")
    run("index")
    row("recall with no transcripts", [recall() for _ in range(60)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("everywhere", type=os.path.abspath)
    parser.add_argument("--records", type=int, default=5000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=os.path.abspath, help="a new folder to use as the home, and to leave behind")
    options = parser.parse_args()
    # Git may still be packing in the background.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        measure(options.everywhere, Path(options.keep or home), options.records, Words(random.Random(options.seed)))


if __name__ == "__main__":
    main()
