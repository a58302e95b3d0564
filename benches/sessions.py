#!/usr/bin/env python3
"""Time the reader and hand-offs on single sessions, from tiny to huge.

    sessions.py EVERYWHERE_BINARY [--seed 1]

Needs `pip install pyte`, and about 1 GB in the temporary folder. docs/performance.md explains the rows.
"""

import argparse
import functools
import os
import random
import re
import select
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from compare import Terminal, Tool
from make_history import Claude, Codex, Transcript, Words

DOWN, PAGE_DOWN = "\x1b[B", "\x1b[6~"


def write(home: Path, session: Transcript, grow: Callable[[], object], is_enough: Callable[[int], bool]) -> None:
    path, size = home / session.path(), 0
    path.parent.mkdir(parents=True, exist_ok=True)
    while not is_enough(size):
        grow()
        size += session.write(path)


def step(session: Transcript) -> None:
    """A prompt, three calls and a reply: five turns."""
    session.prompts += 1
    session.prompt(session.words.prose(80))
    for _ in range(3):
        session.tool(session.rng.choice(session.words.paths))
    session.answer(session.words.reply())


def frames(terminal: Terminal, keys: list[str]) -> list[float]:
    """For each key that draws anything, the milliseconds until its frame has arrived whole."""
    times = []
    for key in keys:
        while select.select([terminal.fd], [], [], 0.01)[0]:
            os.read(terminal.fd, 1 << 16)
        terminal.type(key)
        frame = b""
        while not frame.endswith(b"\x1b[?25l") and select.select([terminal.fd], [], [], 5)[0]:
            frame += os.read(terminal.fd, 1 << 16)
        times.append((time.perf_counter() - terminal.since) * 1000)
    return times


def spread(times: list[float]) -> str:
    return f"median {statistics.median(times):.2f} ms, 95% {statistics.quantiles(times, n=20)[-1]:.2f} ms"


def status(terminal: Terminal, field: str) -> int:
    """Summed over the threads, from Linux's /proc."""
    texts = [path.read_text() for path in Path(f"/proc/{terminal.child.pid}/task").glob("*/status")]
    values = [int(value) for text in texts for value in re.findall(rf"(?m)^{field}:\s+(\d+)", text)]
    return max(values) if field.startswith("Vm") else sum(values)


def browse(tool: Tool, name: str) -> None:
    tool.run("index")
    terminal = Terminal(tool)
    try:
        opened = terminal.wait(lambda text: text.count("❯") > 1)
        print(f"{name}: start to first screen {opened:.0f} ms, peak {status(terminal, 'VmHWM') / 1024:.0f} MB")
        frames(terminal, ["\t"])
        print(
            f"{name}: a frame, folded: {spread(frames(terminal, [DOWN] * 80 + [PAGE_DOWN, 'b'] * 20 + ['G', 'g'] * 5))}"
        )
        print(f"{name}: a frame, unfolded: {spread(frames(terminal, ['a'] + [DOWN] * 80 + [PAGE_DOWN] * 40))}")
        time.sleep(1)
        before = status(terminal, "voluntary_ctxt_switches")
        time.sleep(2)
        print(f"{name}: wake-ups in two idle seconds: {status(terminal, 'voluntary_ctxt_switches') - before}")
    finally:
        terminal.close()


def hand_off(tool: Tool, name: str, session: Transcript) -> None:
    stand_ins = tool.history / "bin"
    stand_ins.mkdir(exist_ok=True)
    for target in sorted({"claude", "codex", "gemini"} - {session.cli}):
        (stand_ins / target).unlink(missing_ok=True)
        (stand_ins / target).symlink_to(shutil.which("true") or "")
        command = [tool.binary, "resume", session.id, "--cli", target, "--dir", str(tool.history), "--no-launch"]
        times, before = [], set(tool.history.rglob("*.json*"))
        for _ in range(3):
            tool.run("index")
            start = time.perf_counter()
            subprocess.run(command, env=tool.env | {"PATH": str(stand_ins)}, check=True, capture_output=True)
            times.append((time.perf_counter() - start) * 1000)
        size = max(path.stat().st_size for path in set(tool.history.rglob("*.json*")) - before)
        print(f"{name}: hand-off to {target} {statistics.median(times):.0f} ms, {size / 1e6:.2f} MB written")


def hold_down(tool: Tool, words: Words, start: datetime) -> None:
    for day in range(60):
        session = Claude(words, start - timedelta(days=day))
        write(tool.history, session, session.converse, lambda size: size > 5e6)
    tool.run("index")
    terminal = Terminal(tool)
    try:
        terminal.wait(lambda text: text.count("❯") > 1)
        print(f"a list of 5 MB sessions: down to next frame: {spread(frames(terminal, [DOWN] * 59))}")
    finally:
        terminal.close()


def minified(session: Transcript) -> None:
    step(session)
    session.answer("```js\n" + "var a=function(b){return b+1};" * 35_000 + "\n```")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("everywhere", type=os.path.abspath)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    words, start = Words(random.Random(options.seed)), datetime.now(UTC) - timedelta(days=30)
    Enough = Callable[[Transcript, int], bool]
    cases: list[tuple[str, type[Claude | Codex], Callable[[Transcript], object], Enough]] = [
        ("10 turns", Claude, step, lambda session, _: session.prompts == 2),
        ("50,000 turns", Claude, step, lambda session, _: session.prompts == 10_000),
        ("1 MB minified line", Claude, minified, lambda session, _: session.prompts == 1),
        ("5 MB", Claude, Transcript.converse, lambda _, size: size > 5e6),
        ("200 MB", Codex, Transcript.converse, lambda _, size: size > 200e6),
        ("500 MB Claude", Claude, Transcript.converse, lambda _, size: size > 500e6),
        ("500 MB Codex", Codex, Transcript.converse, lambda _, size: size > 500e6),
    ]
    for name, kind, grow, is_enough in cases:
        with tempfile.TemporaryDirectory() as home:
            tool, session = Tool("everywhere", options.everywhere, Path(home)), kind(words, start)
            write(tool.history, session, functools.partial(grow, session), functools.partial(is_enough, session))
            browse(tool, name)
            if name in ("5 MB", "200 MB"):
                hand_off(tool, name, session)
    with tempfile.TemporaryDirectory() as home:
        hold_down(Tool("everywhere", options.everywhere, Path(home)), words, start)


if __name__ == "__main__":
    main()
