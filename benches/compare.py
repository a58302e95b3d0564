#!/usr/bin/env python3
"""Time everywhere beside its peers on one history, in one run.

    compare.py HISTORY [EVERYWHERE_BINARY] [--json]

HISTORY comes from make_history.py. Peers are used if they are on PATH (`pip install fast-resume`
gives `fr`). Needs `pip install pyte`. Every time is a median of whole processes, in milliseconds,
with the files in the page cache. docs/performance.md explains the rows.
"""

import argparse
import fcntl
import json
import os
import pty
import random
import re
import select
import shutil
import statistics
import struct
import subprocess
import tempfile
import termios
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyte

COMMANDS = {
    "everywhere": dict(
        index="index",
        list="session list --limit 20 --format json",
        search="session search --limit 20 --format json",
        browse="",
    ),
    "fr": dict(
        index="--rebuild --json --limit 1", list="--json --limit 20", search="--json --limit 20", browse="--no-images"
    ),
}
COMMON_QUERIES = ["file", "error", "return value", "default encoding", "thread lock"]
PLACES = ["prompt", "reply", "input", "output"]
ROWS, COLUMNS = 45, 160
TERMINAL_ANSWERS = {
    b"\x1b[6n": b"\x1b[1;1R",
    b"\x1b]11;?": b"\x1b]11;rgb:0000/0000/0000\x1b\\",
    b"\x1b]10;?": b"\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
    b"\x1b[5n": b"\x1b[0n",
    b"\x1b[c": b"\x1b[?62c",
}


class Tool:
    def __init__(self, name: str, binary: str, history: Path) -> None:
        self.binary, self.commands, self.history = binary, COMMANDS[name], history
        self.env = dict(HOME=str(history), PATH=os.environ["PATH"], TERM="xterm-256color", LANG="C.UTF-8")

    def argv(self, command: str, *extra: str) -> list[str]:
        return [self.binary, *self.commands[command].split(), *extra]

    def forget(self) -> None:
        shutil.rmtree(self.history / ".cache", ignore_errors=True)

    def run(self, command: str, *extra: str) -> tuple[float, float, str]:
        """Milliseconds, peak resident megabytes and standard output."""
        with tempfile.TemporaryFile() as out:
            start = time.perf_counter()
            child = subprocess.Popen(
                self.argv(command, *extra),
                env=self.env,
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=subprocess.DEVNULL,
            )
            _, status, usage = os.wait4(child.pid, 0)
            spent = (time.perf_counter() - start) * 1000
            child.returncode = os.waitstatus_to_exitcode(status)
            if child.returncode and command != "search":
                raise SystemExit(f"{child.args!r} exited with {child.returncode}")
            out.seek(0)
            return spent, usage.ru_maxrss / 1024, out.read().decode(errors="replace")


class Terminal:
    """A program on a pseudo-terminal. Waits are timed by when the bytes arrived."""

    def __init__(self, tool: Tool) -> None:
        self.fd, child_end = pty.openpty()
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
        self.screen = pyte.Screen(COLUMNS, ROWS)
        self.stream = pyte.ByteStream(self.screen)
        self.since = time.perf_counter()
        self.child = subprocess.Popen(
            ["setsid", "--ctty", *tool.argv("browse")],
            env=tool.env,
            cwd="/",
            stdin=child_end,
            stdout=child_end,
            stderr=child_end,
        )
        os.close(child_end)

    def type(self, text: str) -> None:
        self.since = time.perf_counter()
        os.write(self.fd, text.encode())

    def wait(self, shown: Callable[[str], bool], limit: float = 60) -> float:
        while time.perf_counter() - self.since < limit:
            chunks, until = [], time.perf_counter() + 0.5
            while time.perf_counter() < until:
                if select.select([self.fd], [], [], 0.01)[0]:
                    chunk = os.read(self.fd, 1 << 16)
                    chunks.append((time.perf_counter(), chunk))
                    for _, answer in sorted((chunk.find(q), a) for q, a in TERMINAL_ANSWERS.items() if q in chunk):
                        os.write(self.fd, answer)
            found = None
            for at, chunk in chunks:
                self.stream.feed(chunk)
                if found is None and shown("\n".join(self.screen.display)):
                    found = (at - self.since) * 1000
            if found is not None:
                return found
        return float("inf")

    def close(self) -> None:
        self.child.kill()
        self.child.wait()
        os.close(self.fd)


def browse(tool: Tool, word: str | None = None) -> tuple[float, float]:
    """Time until ten lines name an agent, and from typing `word` until a hit shows it."""
    terminal = Terminal(tool)
    try:
        rows = terminal.wait(lambda text: len(re.findall("(?im)^.*(claude|codex)", text)) >= 10)
        if word is None:
            return rows, 0
        terminal.type(word)
        return rows, terminal.wait(lambda text: text.count(word) >= 2, limit=3)
    finally:
        terminal.close()


def after_append(tool: Tool, session: dict[str, Any]) -> float:
    """A search straight after a session grew by a copy of its last line."""
    path = tool.history / session["path"]
    before, text = path.stat(), path.read_bytes()
    try:
        path.write_bytes(text + text.splitlines(keepends=True)[-1])
        return tool.run("search", session["planted"]["prompt"])[0]
    finally:
        path.write_bytes(text)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def measure(tool: Tool, picked: list[dict[str, Any]], runs: int) -> dict[str, float]:
    median, row, cold = statistics.median, {}, []
    if "browse" in tool.commands:
        tool.forget()
        row["first rows, no index"] = browse(tool)[0]
    for _ in range(runs):
        tool.forget()
        cold.append(tool.run("index"))
    row["index"], row["index peak MB"] = median(c[0] for c in cold), max(c[1] for c in cold)
    row["index size MB"] = sum(p.stat().st_size for p in (tool.history / ".cache").rglob("*") if p.is_file()) / 1e6
    row["list"] = median(tool.run("list")[0] for _ in range(11))
    row["search common"] = median(tool.run("search", query)[0] for query in COMMON_QUERIES * 2)
    for place in PLACES:
        results = [(session, tool.run("search", session["planted"][place])) for session in picked]
        row[f"found in {place} %"] = (
            100 * sum(session["native_id"] in run[2] for session, run in results) / len(results)
        )
        if place == "prompt":
            row["search rare"] = median(run[0] for _, run in results)
    if "browse" in tool.commands:
        times = [browse(tool, session["planted"]["prompt"]) for session in picked[:5]]
        row["first rows"], row["typed to hit"] = (median(column) for column in zip(*times, strict=True))
    row["search after append"] = median(after_append(tool, session) for session in picked[:5])
    tool.forget()
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("history", type=lambda path: Path(path).resolve())
    parser.add_argument("everywhere", nargs="?", type=os.path.abspath)
    parser.add_argument("--peers", default="fr")
    parser.add_argument("--runs", type=int, default=3, help="of the cold index")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    truth = json.loads((options.history / "truth.json").read_text())
    picked = random.Random(0).sample([session for session in truth if len(session["planted"]) == len(PLACES)], 20)
    for session in truth:
        (options.history / session["path"]).read_bytes()
    binaries = {"everywhere": options.everywhere} | {
        name: shutil.which(name) for name in options.peers.split(",") if name
    }
    table = {
        name: measure(Tool(name, binary, options.history), picked, options.runs)
        for name, binary in binaries.items()
        if binary
    }
    if options.json:
        return print(json.dumps(table))
    print(f"{len(truth)} sessions".ljust(24), *(name.rjust(11) for name in table))
    for label in dict.fromkeys(label for row in table.values() for label in row):
        print(label.ljust(24), *(f"{row[label]:11.1f}" if label in row else "-".rjust(11) for row in table.values()))


if __name__ == "__main__":
    main()
