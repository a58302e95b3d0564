#!/usr/bin/env python3
"""Count how often a search puts the right session first, and among the first five.

    quality.py SAMPLES_HOME EVERYWHERE_BINARY [--set tune] [--misses]

SAMPLES_HOME holds the sessions that queries.tsv names. fast-resume is measured too if `fr` is on PATH.
Tune with `--set tune`, so that the other sets stay unseen. docs/search.md has the method and the figures.
"""

import argparse
import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

SETS = ["tune", "report", "fresh"]
TOP = 5


@dataclass(frozen=True)
class Query:
    group: str
    kind: str
    text: str
    sessions: frozenset[str]


def read_queries() -> list[Query]:
    lines = Path(__file__).with_name("queries.tsv").read_text(encoding="utf-8").splitlines()
    rows = (line.split("\t") for line in lines if not line.startswith("#"))
    return [Query(group, kind, text, frozenset(sessions.split())) for group, kind, text, sessions in rows]


def sessions_from(home: Path, *command: str) -> list[str]:
    """The native ids that either program prints, in order."""
    env = dict(HOME=str(home), PATH=os.environ["PATH"], LANG="C.UTF-8")
    done = subprocess.run(command, env=env, cwd="/", stdin=subprocess.DEVNULL, capture_output=True, check=True)
    answer = json.loads(done.stdout)
    return [it["native_id"] for it in answer] if isinstance(answer, list) else [it["id"] for it in answer["sessions"]]


def ranks(home: Path, search: list[str], queries: list[Query]) -> dict[Query, int | None]:
    """Where each query's right session stands, from 1, if it is in the top."""

    def rank(query: Query) -> int | None:
        found = sessions_from(home, *search, "--limit", str(TOP), "--", query.text)
        return next((at for at, session in enumerate(found, 1) if session in query.sessions), None)

    return {query: rank(query) for query in queries}


def shares(places: list[int | None]) -> str:
    counts = places.count(1), len(places) - places.count(None)
    return ", ".join(f"{count}/{len(places)} ({count / len(places):.0%})" for count in counts) if places else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("samples", type=Path)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--set", choices=SETS, help="run only this set")
    parser.add_argument("--misses", action="store_true", help="list the queries whose session is not first")
    args = parser.parse_args()
    sets = [args.set] if args.set else SETS
    queries = [query for query in read_queries() if query.group in sets]

    with tempfile.TemporaryDirectory() as folder:
        home = shutil.copytree(args.samples, Path(folder, "home"))
        ours = ranks(home, [str(args.binary.resolve()), "session", "search", "--format", "json"], queries)
        columns = {"everywhere": ours}
        if peer := shutil.which("fr"):
            readable = set(sessions_from(home, peer, "--json", "--all"))
            theirs = columns["fast-resume"] = ranks(home, [peer, "--json"], queries)
            columns["fast-resume, sessions it reads"] = {it: theirs[it] for it in queries if it.sessions & readable}

    print("Each cell: first, top five.\n\n| Set | Kind | " + " | ".join(columns) + " |")
    print("|---" * (len(columns) + 2) + "|")
    for group in sets:
        for kind in [*dict.fromkeys(query.kind for query in queries), "all"]:
            chosen = [query for query in queries if query.group == group and kind in (query.kind, "all")]
            cells = (shares([column[it] for it in chosen if it in column]) for column in columns.values())
            print(f"| {group} | {kind} | " + " | ".join(cells) + " |")
    if args.misses:
        for query, rank in ours.items():
            if rank != 1:
                print(rank or "-", query.kind, query.text, sep="\t")


if __name__ == "__main__":
    main()
