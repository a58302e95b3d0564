#!/usr/bin/env python3
"""Score `commit:` on a history whose commits are known to come from certain sessions.

    benches/commits.py target/release/everywhere HOME CLONE... [--half even|odd] [--misses]

HOME is a home folder with the sessions and a `truth.json`, which maps each repository to its commits, and each commit
to the agents' ids of the sessions that made it. Each commit is looked up in the CLONE that has it. The commits are
split in two by the last digit of their hashes: develop on the even half, and keep the odd half for the report.

It also looks up commits that no session can have made: those by bots, and those from before the first session. Last, it
runs `blame` on a sample of files, and scores each line whose commit is in the truth.
"""

import argparse
import json
import os
import subprocess
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

# At most this many of a clone's commits from before the first session are looked up.
MAX_EARLY_COMMITS = 100
# At most this many of a clone's files are blamed.
MAX_FILES = 60


@dataclass
class Commit:
    clone: Path
    hash: str
    time: int
    author: str
    subject: str

    @property
    def half(self) -> str:
        return "odd" if int(self.hash[-1], 16) % 2 else "even"


@dataclass
class Program:
    binary: Path
    home: Path

    def run(self, folder: Path, *arguments: str) -> list[dict[str, Any]]:
        command = [str(self.binary), *arguments, "--format", "json"]
        variables = {"HOME": str(self.home), "PATH": os.defpath}
        done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, check=True)
        return list(json.loads(done.stdout))

    def first_author(self, commit: Commit) -> dict[str, Any] | None:
        found = self.run(commit.clone, "session", "search", f"commit:{commit.hash}", "--limit", "1")
        return found[0] if found else None


def commits_of(clone: Path) -> list[Commit]:
    log = subprocess.check_output(["git", "log", "--no-merges", "--format=%H%x00%ct%x00%an%x00%s"], cwd=clone)
    rows = (line.decode(errors="replace").split("\0") for line in log.splitlines())
    return [Commit(clone, name, int(time), author, subject) for name, time, author, subject in rows]


def describe(commit: Commit, session: dict[str, Any] | None) -> str:
    text = f"{commit.clone.name} {commit.hash[:10]} {commit.subject[:60]!r}"
    if session:
        text += f" -> {session['native_id'][:13]}: " + "; ".join(hit["snippet"] for hit in session["hits"])
    return text


def judge(session: dict[str, Any] | None, right_ids: list[str]) -> str:
    if session is None:
        return "none"
    # A sub-agent's id starts with that of its session.
    return "right" if session["native_id"].split("/")[0] in right_ids else "wrong"


def score_lines(program: Program, clone: Path, truth: dict[str, list[str]]) -> Counter[str]:
    paths = subprocess.check_output(["git", "grep", "-I", "-l", "-z", "."], cwd=clone, text=True).split("\0")[:-1]
    counts: Counter[str] = Counter()
    for path in paths[:: len(paths) // MAX_FILES + 1]:
        for run in program.run(clone, "blame", path):
            if run.get("commit") in truth:
                counts[judge(run.get("session"), truth[run["commit"]])] += run["end"] - run["start"] + 1
    return counts


def score(program: Program, commits: list[Commit], truth: dict[str, list[str]], show_misses: bool) -> Counter[str]:
    counts: Counter[str] = Counter()
    for commit in commits:
        session = program.first_author(commit)
        outcome = judge(session, truth[commit.hash])
        counts[outcome] += 1
        if show_misses and outcome != "right":
            print(f"{outcome}: {describe(commit, session)} (truth: {[name[:13] for name in truth[commit.hash]]})")
    return counts


def report(label: str, counts: Counter[str]) -> None:
    total = counts.total()
    shares = (f"{outcome} {counts[outcome]} ({counts[outcome] / total:.1%})" for outcome in ("right", "wrong", "none"))
    print(f"{label}: {total} in all, " + ", ".join(shares))


def check_unclaimed(program: Program, label: str, commits: list[Commit]) -> None:
    claims = [describe(commit, session) for commit in commits if (session := program.first_author(commit))]
    print("\n  ".join([f"{label}: {len(commits)} commits, {len(claims)} claimed", *claims]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("home", type=Path)
    parser.add_argument("clones", type=Path, nargs="+")
    parser.add_argument("--half", choices=["even", "odd"], help="score only this half, and nothing else")
    parser.add_argument("--misses", action="store_true", help="print each commit whose first session is not right")
    arguments = parser.parse_args()
    program = Program(arguments.binary.resolve(), arguments.home.resolve())
    repositories = json.loads((program.home / "truth.json").read_text()).values()
    truth = {commit: sessions for commits in repositories for commit, sessions in commits.items()}
    logs = [commits_of(clone.resolve()) for clone in arguments.clones]
    commits = [commit for log in logs for commit in log]

    total: Counter[str] = Counter()
    for half in [arguments.half] if arguments.half else ["even", "odd"]:
        known = [commit for commit in commits if commit.hash in truth and commit.half == half]
        counts = score(program, known, truth, arguments.misses)
        report(half, counts)
        total += counts
    if arguments.half:
        return
    report("all", total)

    check_unclaimed(program, "by bots", [commit for commit in commits if commit.author.endswith("[bot]")])
    sessions = program.run(program.home, "session", "list", "--all", "--limit", "0")
    start = min(datetime.fromisoformat(it["started_at"]).timestamp() for it in sessions if "started_at" in it)
    early = [[commit for commit in log if commit.time < start][:MAX_EARLY_COMMITS] for log in logs]
    check_unclaimed(program, "before the first session", [commit for log in early for commit in log])
    clones = [log[0].clone for log in logs if any(commit.hash in truth for commit in log)]
    report("blamed lines", sum((score_lines(program, clone, truth) for clone in clones), Counter()))


if __name__ == "__main__":
    main()
