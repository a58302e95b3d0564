#!/usr/bin/env python3
"""Time `blame` and `commit:` on a file of 1,000 lines that 50 sessions wrote, each in a commit of its own.

    benches/blame.py target/release/everywhere HOME

HOME is a scratch home folder, which may hold other sessions. The 50 are added to it for the time of the run.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

SESSIONS, EDITS, LINES_PER_EDIT, RUNS = 50, 4, 5, 11
START = datetime(2026, 6, 1, tzinfo=UTC)


def add_session(number: int, repository: Path, store: Path) -> None:
    time = START + timedelta(hours=number)
    base = {"sessionId": f"blame-{number}", "cwd": str(repository), "timestamp": time.isoformat()}
    rows = [base | {"type": "user", "message": {"content": f"Add the rules of group {number}"}}]
    path = repository / "rules.py"
    for edit in range(EDITS):
        text = "".join(f"RULES['{number}.{edit}.{line}'] = limit({line})\n" for line in range(LINES_PER_EDIT))
        with path.open("a") as file:
            file.write(text)
        arguments = {"file_path": str(path), "old_string": "# More rules\n", "new_string": text}
        call = {"type": "tool_use", "id": f"call-{edit}", "name": "Edit", "input": arguments}
        rows.append(base | {"type": "assistant", "message": {"id": f"reply-{edit}", "content": [call]}})
    (store / f"blame-{number}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    date = (time + timedelta(minutes=5)).isoformat()
    variables = {"PATH": os.environ["PATH"], "GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date}
    git = ["git", "-c", "user.name=Dev", "-c", "user.email=dev@example.com"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", f"Add group {number}"]):
        subprocess.run([*git, *command], cwd=repository, env=variables, check=True)


def measure(command: list[str], folder: Path, home: Path) -> str:
    """Returns the median CPU time and the peak memory of a command, which has to find the last session."""
    variables = {"HOME": str(home)}
    assert f"blame-{SESSIONS - 1}" in subprocess.check_output(command, cwd=folder, env=variables, text=True)
    usages = []
    for _ in range(RUNS):
        process = subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.DEVNULL)
        usages.append(os.wait4(process.pid, 0)[2])
    seconds = statistics.median(usage.ru_utime + usage.ru_stime for usage in usages)
    peak_bytes = max(usage.ru_maxrss for usage in usages) * (1 if sys.platform == "darwin" else 1024)
    return f"{seconds * 1000:.0f} ms of CPU, {peak_bytes / 1e6:.0f} MB"


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    binary, home = (Path(argument).resolve() for argument in sys.argv[1:])
    projects = home / ".claude/projects"
    projects.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as repository, tempfile.TemporaryDirectory(dir=projects) as store:
        for number in range(SESSIONS):
            add_session(number, Path(repository), Path(store))
        for arguments in (["blame", "rules.py"], ["session", "search", "commit:HEAD"]):
            print(*arguments, measure([str(binary), *arguments, "--format", "json"], Path(repository), home))


if __name__ == "__main__":
    main()
