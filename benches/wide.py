#!/usr/bin/env python3
"""Time every command, key, hook and MCP tool on histories of every shape.

    wide.py EVERYWHERE_BINARY FOLDER [--seed 1] [--histories small,1000] [--parts commands,keys]

Histories that are not in FOLDER yet are made there, which takes 13 GB for all. They are only read. Needs Linux and
`pip install pyte`. Times are medians in milliseconds. docs/performance.md explains the rows.
"""

import argparse
import json
import os
import random
import re
import select
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from compare import Terminal, Tool
from make_history import Claude, Words

HERE = Path(__file__).resolve().parent
HISTORIES = {
    "small": "--megabytes 20",
    "1000": "--megabytes 1000",
    "10000": "--megabytes 10000",
    "tiny": "--shape tiny",
    "one": "--shape one --megabytes 500",
    "gemini": "--shape gemini --megabytes 500",
    "opencode": "--shape opencode --megabytes 500",
}
NAMED_KEYS = {
    "enter": "\r",
    "tab": "\t",
    "esc": "\x1b",
    "space": " ",
    "f1": "\x1bOP",
    "f2": "\x1bOQ",
    "pageup": "\x1b[5~",
    "pagedown": "\x1b[6~",
    "home": "\x1b[H",
    "end": "\x1b[F",
}
ARROWS = {"up": "A", "down": "B", "right": "C", "left": "D"}
# The actions that end or stop the browser, and for each other that changes its state, the keys that change it back.
LEAVING = {"list_quit", "quit", "suspend", "choose"}
UNDOING = {
    **dict.fromkeys("resume read stats list_copy list_forget find outline copy reader_resume".split(), "esc"),
    **dict.fromkeys("forget reader_help help".split(), "esc"),
    "project": "ctrl-o",
    "headless": "ctrl-r",
    "back": "tab",
    "full_screen": "f",
    "menu_close": "f1",
}
Rows = Iterator[tuple[str, float]]


class Bench:
    """A scratch home that is told of a history, and has one small session of its own to change."""

    def __init__(self, binary: str, history: Path, home: Path, words: Words) -> None:
        self.tool, self.home = Tool("everywhere", binary, home), home
        (home / ".config/everywhere").mkdir(parents=True)
        (home / ".config/everywhere/config.toml").write_text(f"homes = [{json.dumps(str(history))}]\n")
        # With only these on PATH, `setup` finds no scheduler, and no agent is started.
        (home / "bin").mkdir()
        for name, program in dict(git="git", setsid="setsid", qwen="true", claude="true").items():
            (home / "bin" / name).symlink_to(shutil.which(program) or program)
        self.tool.env |= {"PATH": str(home / "bin"), "EVERYWHERE_SUMMARIZER": "offline"}
        self.session = words.rng.choice(json.loads((history / "truth.json").read_text()))
        self.id, self.rare = self.session["native_id"], self.session["planted"]
        self.own = Claude(words, datetime.now(UTC) - timedelta(days=400))
        (home / self.own.path()).parent.mkdir(parents=True)
        self.grow()

    def grow(self) -> None:
        self.own.exchange(3).write(self.home / self.own.path())

    def run(self, *arguments: str, given: str = "") -> float:
        start = time.perf_counter()
        command, sink = [self.tool.binary, *arguments], subprocess.DEVNULL
        done = subprocess.run(command, env=self.tool.env, cwd="/", input=given.encode(), stdout=sink, stderr=-1)
        if done.returncode and arguments[0] != "doctor":
            raise SystemExit(f"{arguments} exited with {done.returncode}: {done.stderr.decode()}")
        return (time.perf_counter() - start) * 1000


def median(once: Callable[[], float]) -> float:
    """Of up to seven runs, or as many as fit in two seconds."""
    times = [once()]
    while len(times) < 7 and sum(times) < 2000:
        times.append(once())
    return statistics.median(times)


def indexing(bench: Bench) -> Rows:
    def cold() -> float:
        bench.tool.forget()
        return bench.run("index")

    yield "index", statistics.median(cold() for _ in range(3))
    bench.tool.forget()
    # A child's peak is never below its parent's size, so a bare interpreter starts it.
    peak = "import os, sys; print(os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)[2].ru_maxrss)"
    printed = subprocess.check_output([sys.executable, "-S", "-c", peak, *bench.tool.argv("index")], env=bench.tool.env)
    yield "index, peak MB", int(printed.split()[-1]) / 1024
    yield "index, size MB", sum(path.stat().st_size for path in bench.home.glob(".cache/*/*")) / 1e6


def commands(bench: Bench) -> Rows:
    search, project = ["session", "search"], bench.session["cwd"]
    for name, arguments in {
        "session list": ["session", "list"],
        "search, rare": [*search, bench.rare["prompt"]],
        "search, rare in output": [*search, bench.rare["output"]],
        "search, common": [*search, "return", "value"],
        "search, typo": [*search, "defualt", "encodng"],
        "search, question": [*search, "why did the thread lock fail on import"],
        "search, absent phrase": [*search, '"self import return the"'],
        "search, file:": [*search, "file:decoder.py"],
        "session show": ["session", "show", bench.id],
        "session show, JSON": ["session", "show", bench.id, "--format", "json"],
        "session show, Markdown": ["session", "show", bench.id, "--format", "markdown"],
        "session show, HTML": ["session", "show", bench.id, "--format", "html"],
        "session lineage": ["session", "lineage", bench.id],
        "session files": ["session", "files", f"{project}/src"],
        "session tools": ["session", "tools"],
        "session skills": ["session", "skills"],
        "stats": ["stats"],
        "recall": ["recall", "default", "encoding"],
        "context": ["context", "--project", project],
        "resume": ["resume", bench.own.id, "--dir", "/", "--no-launch"],
        "doctor": ["doctor"],
        "completions": ["completions", "zsh"],
        "man": ["man"],
        "ctxt sync --dry-run": ["ctxt", "sync", "--dry-run", "--since", "7d"],
    }.items():
        yield name, median(partial(bench.run, *arguments))

    def after_append() -> float:
        bench.grow()
        return bench.run(*search, bench.rare["prompt"])

    yield "search after append", median(after_append)
    yield "resume --cli", bench.run("resume", bench.id, "--cli", "qwen", "--dir", "/", "--no-launch")
    shutil.rmtree(bench.home / ".qwen")
    yield "save", bench.run("save", bench.id)
    subprocess.run(["git", "init", "--quiet", "--bare", bench.home / "remote.git"], check=True)
    bench.run("sync", "--remote", str(bench.home / "remote.git"))
    yield "sync", median(lambda: bench.run("sync"))


def mcp(bench: Bench) -> Rows:
    command = [bench.tool.binary, "mcp"]
    with subprocess.Popen(command, env=bench.tool.env, cwd="/", stdin=-1, stdout=-1, text=True, bufsize=1) as server:

        def ask(method: str, **parameters: object) -> float:
            assert server.stdin and server.stdout
            start = time.perf_counter()
            print(json.dumps(dict(jsonrpc="2.0", id=1, method=method, params=parameters)), file=server.stdin)
            answer = json.loads(server.stdout.readline())
            assert not answer["result"].get("isError"), answer
            return (time.perf_counter() - start) * 1000

        client = dict(name="bench", version="1")
        yield "MCP start", ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        for name, arguments in {
            "recall": dict(query="default encoding"),
            "list_sessions": {},
            "search_sessions": dict(query="return value"),
            "show_session": dict(id=bench.id),
            "session_files": dict(path=f"{bench.session['cwd']}/src"),
            "session_tools": {},
            "session_skills": {},
            "session_lineage": dict(id=bench.id),
        }.items():
            yield f"MCP {name}", median(partial(ask, "tools/call", name=name, arguments=arguments))


def code_of(key: str) -> str:
    if key.removeprefix("shift-") in ARROWS:
        return "\x1b[" + "1;2" * key.startswith("shift-") + ARROWS[key.removeprefix("shift-")]
    return chr(ord(key[-1]) & 0x1F) if key.startswith("ctrl-") else NAMED_KEYS.get(key, key)


def settle(terminal: Terminal) -> float:
    """Waits until the browser is idle, and returns the time of the last thing that it drew."""

    def worked() -> list[str]:
        """Differs from the last answer unless every thread has slept since."""
        threads = list(Path(f"/proc/{terminal.child.pid}/task").iterdir())
        with suppress(OSError):
            if all(") S " in (thread / "stat").read_text() for thread in threads):
                return [(thread / "schedstat").read_text() for thread in threads]
        return [str(time.time())]

    drawn, before = terminal.since, None
    while before != (before := worked()):
        while select.select([terminal.fd], [], [], 0.04)[0]:
            os.read(terminal.fd, 1 << 16)
            drawn = time.perf_counter()
    return (drawn - terminal.since) * 1000


def keys(bench: Bench) -> Rows:
    def press(key: str) -> float:
        terminal.type(code_of(key))
        return settle(terminal)

    def first_frame_with_results(letter: str) -> float:
        """The letter is echoed in one frame, and the results come with the next that changes much."""
        terminal.type(letter)
        size = 0
        while size < 600 and select.select([terminal.fd], [], [], 0.3)[0]:
            size += len(os.read(terminal.fd, 1 << 16))
            drawn = time.perf_counter()
        settle(terminal)
        return (drawn - terminal.since) * 1000

    terminal = Terminal(bench.tool)
    try:
        yield "first rows", terminal.wait(lambda text: "▌" in text)
        settle(terminal)
        typed = []
        for query in ["thread lock", "the default encoding", bench.rare["prompt"], bench.rare["output"]]:
            typed += [first_frame_with_results(letter) for letter in query]
            press("ctrl-u")
        yield "typing", statistics.median(typed)
        yield "typing, slowest", max(typed)
        manual = (HERE.parent / "docs/browser.md").read_text()
        in_list, in_reader, in_menu, anywhere = manual.split("\n### ")[-4:]
        for section, entry, exit in [
            (in_list, "", ""),
            (in_reader, "tab", "esc"),
            (in_menu, "f1", "esc"),
            (anywhere, "", ""),
        ]:
            press(entry)
            for key, action in re.findall(r"(?m)^\| `(\S+)`.*\| `(\w+)` \|$", section):
                if action not in LEAVING:
                    yield f"key {action}", press(key)
                    press(UNDOING.get(action, ""))
                while action == "agent" and not is_unnarrowed(terminal):
                    press(key)
            press(exit)
    finally:
        terminal.close()


def is_unnarrowed(terminal: Terminal) -> bool:
    terminal.type(code_of("ctrl-l"))
    return terminal.wait(lambda text: bool(re.search(r"all projects · \d", text)), limit=0.1) < 1000


def capture(bench: Bench) -> Rows:
    def hook() -> float:
        # The worker of the last hook has to end first.
        bench.run("sweep")
        return bench.run("--hook", given=json.dumps({"session_id": "none", "hook_event_name": "SessionEnd"}))

    yield "setup, with the archive", bench.run("setup", "--yes")
    yield "first sweep", bench.run("sweep")
    yield "sweep, nothing to do", median(lambda: bench.run("sweep"))
    yield "hook", median(hook)
    yield "session list, archived", median(lambda: bench.run("session", "list"))
    yield "forget", bench.run("forget", bench.id, "--yes")
    yield "uninstall", bench.run("uninstall", "--yes")


def main() -> None:
    parts = {part.__name__: part for part in (indexing, commands, mcp, keys, capture)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("everywhere", type=os.path.abspath)
    parser.add_argument("folder", type=lambda path: Path(path).resolve())
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--histories", default=",".join(HISTORIES))
    parser.add_argument("--parts", default=",".join(parts))
    options = parser.parse_args()
    names, table = options.histories.split(","), dict[str, list[float]]()
    for name in names:
        history = options.folder / f"{name}-{options.seed}"
        if not (history / "truth.json").exists():
            maker = [sys.executable, str(HERE / "make_history.py"), str(history), "--seed", str(options.seed)]
            subprocess.run([*maker, *HISTORIES[name].split()], check=True, stdout=sys.stderr)
        with tempfile.TemporaryDirectory(dir=options.folder, ignore_cleanup_errors=True) as home:
            bench = Bench(options.everywhere, history, Path(home), Words(random.Random(f"bench {options.seed}")))
            bench.run("index")
            for row, value in (it for part in options.parts.split(",") for it in parts[part](bench)):
                table.setdefault(row, []).append(value)
                print(f"{name}: {row}: {value:.1f}", file=sys.stderr)
    print("".ljust(28), *(name.rjust(9) for name in names))
    for row, values in table.items():
        print(row.ljust(28), *(f"{value:9.1f}" for value in values))


if __name__ == "__main__":
    main()
