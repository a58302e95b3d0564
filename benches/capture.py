#!/usr/bin/env python3
"""Time the hook, a sweep with nothing to do, and MCP calls on a history from make_history.py.

    capture.py HISTORY EVERYWHERE_BINARY

The history is only read, and no timer is installed. docs/performance.md explains the rows.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path


def measure(binary: str, history: Path, home: Path) -> None:
    # With nothing on PATH, `setup` finds no scheduler and no agent.
    variables = {"HOME": str(home), "PATH": str(home / "none")}

    def run(arguments: list[str], given: str = "") -> float:
        start = time.perf_counter()
        subprocess.run([binary, *arguments], env=variables, input=given, text=True, capture_output=True, check=True)
        return (time.perf_counter() - start) * 1000

    def row(name: str, arguments: list[str], given: str = "") -> None:
        times = []
        for _ in range(30):
            # The worker of the last hook has to end first.
            time.sleep(0.1)
            times.append(run(arguments, given))
        print(f"{name}: median {statistics.median(times):.1f} ms, slowest {max(times):.1f} ms", flush=True)

    (home / ".config/everywhere").mkdir(parents=True)
    (home / ".config/everywhere/config.toml").write_text(f"homes = [{json.dumps(str(history))}]\n")
    run(["setup", "--yes"])
    print(f"first sweep: {run(['sweep']):.0f} ms for {len(list(home.glob('agent-memory/*/*/sessions/*')))} records")
    row("sweep with nothing to do", ["sweep"])
    row("hook", ["--hook"], json.dumps({"session_id": "none", "hook_event_name": "SessionEnd"}))
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
    for tool, arguments in [("recall", {"query": "error"}), ("list_sessions", {})]:
        calls = [("initialize", hello), ("tools/call", {"name": tool, "arguments": arguments})]
        lines = [{"jsonrpc": "2.0", "id": at, "method": name, "params": it} for at, (name, it) in enumerate(calls)]
        row(f"MCP start and {tool}", ["mcp"], "".join(json.dumps(line) + "\n" for line in lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("history", type=os.path.abspath)
    parser.add_argument("everywhere", type=os.path.abspath)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        measure(options.everywhere, Path(options.history), Path(home))


if __name__ == "__main__":
    main()
