#!/usr/bin/env python3
"""Time `recover` on a 1,000-line file that 50 sessions have edited.

    recover_speed.py EVERYWHERE_BINARY

Each session is about 1.2 MB, the mean size in a real history. No session after the first sees all of the file, so every
one of them has to be read.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

FILE = "/work/shop/cart.py"
SESSIONS = 50
EDITS_PER_SESSION = 10
COMMANDS_PER_EDIT = 15
RUNS = 9


def write_session(home: Path, number: int, lines: list[str]) -> None:
    """Write a Claude Code transcript that edits some of `lines`, between commands with long outputs."""
    rows: list[dict[str, object]] = []

    def add(role: str, content: object, **fields: object) -> None:
        moment = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=number, seconds=len(rows))
        ids = {"parentUuid": f"{number}-{len(rows) - 1}", "uuid": f"{number}-{len(rows)}", "sessionId": f"s{number}"}
        message = {"role": role, "content": content}
        rows.append(
            {**ids, "type": role, "message": message, **fields, "cwd": "/work/shop", "timestamp": moment.isoformat()}
        )

    def call(name: str, arguments: dict[str, str], output: str) -> None:
        call_id = f"call-{number}-{len(rows)}"
        add("assistant", [{"type": "tool_use", "id": call_id, "name": name, "input": arguments}])
        add(
            "user",
            [{"type": "tool_result", "tool_use_id": call_id, "content": output}],
            toolUseResult={"stdout": output},
        )

    add("user", "Work on the cart")
    if number == 0:
        call("Write", {"file_path": FILE, "content": "".join(lines)}, "Created")
    for position in range(number * EDITS_PER_SESSION, (number + 1) * EDITS_PER_SESSION):
        for _ in range(COMMANDS_PER_EDIT):
            call(
                "Bash",
                {"command": "cd /work/shop && pytest -v tests | tail -100"},
                "tests/test_shop.py::test_sum PASSED\n" * 100,
            )
        edited = lines[position].replace("price", "cost")
        call("Edit", {"file_path": FILE, "old_string": lines[position], "new_string": edited}, "Updated")
        lines[position] = edited
    path = home / f".claude/projects/shop/s{number}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))


def measure(command: list[str], environment: dict[str, str]) -> str:
    wall, cpu, memory = [], [], []
    for _ in range(RUNS):
        start = time.perf_counter()
        child = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        usage = os.wait4(child.pid, 0)[2]
        wall.append(time.perf_counter() - start)
        cpu.append(usage.ru_utime + usage.ru_stime)
        memory.append(usage.ru_maxrss)
    wall_ms = statistics.median(wall) * 1000
    cpu_ms = statistics.median(cpu) * 1000
    return f"{wall_ms:.0f} ms, {cpu_ms:.0f} ms of CPU, {max(memory) / 1024:.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    binary = str(parser.parse_args().binary.resolve())
    with tempfile.TemporaryDirectory() as home:
        lines = [f"total_{number} = price({number}) * quantity\n" for number in range(1000)]
        for number in range(SESSIONS):
            write_session(Path(home), number, lines)
        environment = {"HOME": home}
        recovered = subprocess.run(
            [binary, "recover", FILE], env=environment, capture_output=True, text=True, check=True
        )
        if recovered.stdout != "".join(lines):
            raise SystemExit("The recovered file is wrong.")
        for flags in ([], ["--list"]):
            print("recover", *flags, measure([binary, "recover", FILE, *flags], environment))


if __name__ == "__main__":
    main()
