#!/usr/bin/env python3
"""Count how often a search puts the right session first, and among the first five.

    quality.py HOME EVERYWHERE_BINARY... [--queries FILE]... [--set NAME] [--absent FILE] [--semantic] [--misses]

HOME holds the sessions that the queries name, and a query whose session is not there is left out. Each binary gets a
column, and so does fast-resume if `fr` is on PATH. docs/search.md has the method and the figures.
With --semantic, the first binary gets a second column, for which it downloads the model and embeds what HOME has not.

A file of queries has tab-separated lines of a set, a kind, the query, and the agents' ids of the right sessions.
Without the first column, the file's name is the set. Tune on one set, so that the others stay unseen.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TOP = 5
NETWORK_VARIABLE = re.compile(r"HF_ENDPOINT|SSL_CERT_\w+|\w+_PROXY", re.IGNORECASE)


@dataclass(frozen=True)
class Query:
    group: str
    kind: str
    text: str
    sessions: frozenset[str]


def read_queries(file: Path) -> list[Query]:
    queries = []
    for line in file.read_text(encoding="utf-8").splitlines():
        if line and not line.startswith(("#", "kind\t")):
            *group, kind, text, sessions = line.split("\t")
            ids = frozenset(sessions.replace(",", " ").split())
            queries.append(Query(group[0] if group else file.stem, kind, text, ids))
    return queries


def results_of(home: Path, *command: str) -> list[dict[str, Any]]:
    """The sessions that either program prints, in order."""
    env = dict(HOME=str(home), PATH=os.environ["PATH"], LANG="C.UTF-8")
    done = subprocess.run(command, env=env, cwd="/", stdin=subprocess.DEVNULL, capture_output=True, check=True)
    answer = json.loads(done.stdout)
    results: list[dict[str, Any]] = answer if isinstance(answer, list) else answer["sessions"]
    return results


def ids_from(home: Path, *command: str) -> list[str]:
    return [result.get("native_id", result["id"]) for result in results_of(home, *command)]


def ranks(home: Path, search: list[str], queries: list[Query]) -> dict[Query, int | None]:
    """Where each query's right session stands, from 1, if it is in the top."""

    def rank(query: Query) -> int | None:
        found = ids_from(home, *search, "--limit", str(TOP), "--", query.text)
        return next((at for at, session in enumerate(found, 1) if session in query.sessions), None)

    return {query: rank(query) for query in queries}


def shares(places: list[int | None]) -> str:
    counts = places.count(1), len(places) - places.count(None)
    return ", ".join(f"{count}/{len(places)} ({count / len(places):.0%})" for count in counts) if places else ""


def print_table(queries: list[Query], columns: dict[str, dict[Query, int | None]]) -> None:
    print("Each cell: first, top five.\n\n| Set | Kind | " + " | ".join(columns) + " |")
    print("|---" * (len(columns) + 2) + "|")
    groups = list(dict.fromkeys(query.group for query in queries))
    for group in groups + ["all"] * (len(groups) > 1):
        in_group = [query for query in queries if group in (query.group, "all")]
        for kind in [*dict.fromkeys(query.kind for query in in_group), "all"]:
            chosen = [query for query in in_group if kind in (query.kind, "all")]
            cells = (shares([column[it] for it in chosen if it in column]) for column in columns.values())
            print(f"| {group} | {kind} | " + " | ".join(cells) + " |")


def print_false_matches(home: Path, search: list[str], file: Path) -> None:
    """List the queries on absent topics whose first result is not marked weak."""
    texts = file.read_text(encoding="utf-8").splitlines()
    firsts = {text: results_of(home, *search, "--limit", "1", "--", text) for text in texts}
    wrong = [text for text, first in firsts.items() if first and not first[0].get("weak")]
    print(f"{len(wrong)} of {len(texts)} absent topics have a result that is not weak.", *wrong, sep="\n")


def embedded_copy(home: Path, copy: Path, program: str) -> Path:
    """Copy a home with any model and vectors that it has, and turn search by meaning on in the copy."""
    shutil.copytree(home, copy, ignore=shutil.ignore_patterns("index-v*"))
    network = {name: value for name, value in os.environ.items() if NETWORK_VARIABLE.fullmatch(name)}
    command = [program, "index", "--semantic"]
    subprocess.run(command, env=dict(network, HOME=str(copy)), cwd="/", stdout=subprocess.DEVNULL, check=True)
    return copy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path)
    parser.add_argument("binaries", type=Path, nargs="+")
    parser.add_argument("--queries", type=Path, action="append", help="default: queries.tsv beside this script")
    parser.add_argument("--set", help="run only this set")
    parser.add_argument("--absent", type=Path, help="queries, one a line, on topics that no session discusses")
    parser.add_argument("--semantic", action="store_true", help="also search by meaning")
    parser.add_argument("--misses", action="store_true", help="list the first binary's misses")
    args = parser.parse_args()
    files = args.queries or [Path(__file__).with_name("queries.tsv")]
    queries = [query for file in files for query in read_queries(file) if args.set in (None, query.group)]
    programs = [str(binary.resolve()) for binary in args.binaries]
    searches = [[program, "session", "search", "--format", "json"] for program in programs]

    with tempfile.TemporaryDirectory() as folder:
        words_only = shutil.ignore_patterns(".cache", "semantic.json")
        home = shutil.copytree(args.home, Path(folder, "home"), ignore=words_only)
        present = set(ids_from(home, programs[0], "session", "list", "--all", "--limit", "0", "--format", "json"))
        queries = [query for query in queries if query.sessions & present]
        columns = {
            str(binary): ranks(home, search, queries) for binary, search in zip(args.binaries, searches, strict=True)
        }
        if peer := shutil.which("fr"):
            readable = set(ids_from(home, peer, "--json", "--all"))
            theirs = columns["fast-resume"] = ranks(home, [peer, "--json"], queries)
            columns["fast-resume, sessions it reads"] = {it: theirs[it] for it in queries if it.sessions & readable}
        homes = {"By words": home}
        if args.semantic:
            embedded = homes["With meaning"] = embedded_copy(args.home, Path(folder, "embedded"), programs[0])
            columns["with meaning"] = ranks(embedded, searches[0], queries)
        print_table(queries, columns)
        if args.absent:
            for name, searched in homes.items():
                print(f"\n{name}:")
                print_false_matches(searched, searches[0], args.absent)
    if args.misses:
        for query, rank in columns[str(args.binaries[0])].items():
            if rank != 1:
                print(rank or "-", query.kind, query.text, sep="\t")


if __name__ == "__main__":
    main()
