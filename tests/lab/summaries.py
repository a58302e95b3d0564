"""Saving a session with the real Claude Code or Codex as its summarizer."""

import json
import os
import time
from pathlib import Path

from world import AGENTS, HOME, PORT, Requests, everywhere, first_prompt, headless, last_reply, project, require

ANSWER = {
    "summary": "The berries were counted.",
    "decisions": [{"decision": "Use a command", "reason": "it is exact"}],
    "tags": ["berries", "counting", "basket"],
    "exchanges": [1],
}
STEPS = {"claude": {"tool": "StructuredOutput", "input": ANSWER}, "codex": {"say": json.dumps(ANSWER)}}


def transcripts():
    return {*HOME.glob(".claude/projects/**/*.jsonl"), *HOME.glob(".codex/sessions/**/*.jsonl")}


def plant_old_transcripts():
    folder, then = HOME / ".claude/projects/-old", time.time() - 45 * 86400
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(10):
        path = folder / f"00000000-0000-4000-8000-{number:012}.jsonl"
        path.write_text("{}\n")
        os.utime(path, (then, then))
    (HOME / ".claude/.last-cleanup").unlink(missing_ok=True)


def summary(name):
    folder, secret = project(f"summary-{name}"), "ghp_" + "aB3d" * 9
    private, script = folder / "private.txt", HOME / "script.json"
    headless(name, AGENTS[name].start, folder, prompt=f"{first_prompt(name)} Use {secret} and @{private} for it.")
    private.write_text("Nobody may read this.")
    plant_old_transcripts()
    usual, before, requests = script.read_text(), transcripts(), Requests()
    script.write_text(json.dumps({last_reply(name): [STEPS[name] | {"wait": 10}]}))
    # The session went through this address, so its summary may.
    os.environ["ANTHROPIC_BASE_URL"] = f"http://127.0.0.1:{PORT}"
    try:
        saved = everywhere(folder, "save", everywhere(folder, "session", "list", "--all", "--project", ".")[0]["id"])
    finally:
        script.write_text(usual)
        del os.environ["ANTHROPIC_BASE_URL"]
    require(saved["summarizer"] == name and "error" not in saved, f"the save gave {saved}")
    require(Path(saved["path"], "summary.md").read_text().strip() == ANSWER["summary"], "the summary is another")
    require(requests.holding(first_prompt(name), f"@{private}"), "no request held the session")
    require(not requests.holding(secret), "the secret was sent")
    require(not requests.holding(private.read_text()), "the file named with @ was sent")
    require(transcripts() == before, f"these sessions came or went: {transcripts() ^ before}")
