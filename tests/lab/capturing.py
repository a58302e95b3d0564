"""Capturing with the real Claude Code and Codex, after `setup`."""

import contextlib
import json
import os
import time
from pathlib import Path

from summaries import ANSWER, STEPS
from world import AGENTS, HOME, Requests, Terminal, everywhere, headless, project, require, run, stop_opencode

REMOTE = HOME / "remote.git"
RECALL = "mcp__plugin_everywhere_everywhere__recall"


@contextlib.contextmanager
def home(name, script):
    """Another machine, whose model follows this script."""
    stop_opencode()
    path = HOME / "script.json"
    usual, os.environ["HOME"] = path.read_text(), str(project(name))
    path.write_text(json.dumps(script))
    try:
        yield project(f"{name}/shop")
    finally:
        stop_opencode()
        os.environ["HOME"] = str(HOME)
        path.write_text(usual)


def pushed():
    return run(["sh", "-c", "git grep -h . main -- '*/meta.yaml' '*/summary.md' || true"], REMOTE)


def hooks():
    run(["git", "init", "--bare", "--initial-branch=main", str(REMOTE)], HOME)
    with home("first", {"Noted well": [STEPS["claude"]], "berries": [{"say": "Noted well."}]}) as folder:
        run(["everywhere", "setup", "--yes", "--remote", str(REMOTE)], folder)
        for plugin in [HOME, HOME / "assets/claude-plugin", folder.parent / ".claude/skills/everywhere"]:
            run(["claude", "plugin", "validate", "--strict", str(plugin)], folder)
        with Terminal(["sh", "-c", f"HOME={folder.parent} claude; echo gone"], folder) as terminal:
            terminal.wait_for("Claude Code")
            for count in range(1, 4):
                terminal.say(f"Pick {count} berries")
                terminal.until(lambda count=count: terminal.screen().count("Noted well") >= count, "a reply")
            terminal.say("/exit")
            start = time.time()
            terminal.wait_for("gone")
            print(f"Claude Code ended after {time.time() - start:.1f} s")
            require("hook" not in terminal.screen().lower(), f"a hook showed:\n{terminal.screen()}")
        terminal.until(lambda: "is_final: true" in pushed() and ANSWER["summary"] in pushed(), "the record")
    script = {
        "MCP server with this query": [{"tool": RECALL, "input": {"query": "berries"}}],
        "The user said: on": [{"tool": "Bash", "input": {"command": "everywhere context"}}],
    }
    with home("second", script) as folder:
        run(["everywhere", "setup", "--yes", "--remote", str(REMOTE)], folder)
        for command, expected in [
            ("/recall berries $(touch ran)", ANSWER["summary"]),
            ("/everywhere:memory on", "1 record"),
            ("/everywhere-setup", "Setup will"),
            ("/everywhere-codex-setup", "skills for Codex"),
            ("/everywhere-codex-uninstall", "stops capturing codex"),
            ("/session-save", "Saved: "),
        ]:
            requests = Requests()
            run(["claude", *(["--continue"] if "save" in command else []), "-p", command], folder)
            require(requests.holding(expected), f"{command} did not bring {expected!r} to the model")
        require(not (folder / "ran").exists(), "typed text reached a shell")


def sweeps():
    with home("third", {"Noted well": [STEPS["codex"]], "berries": [{"say": "Noted well."}]}) as folder:
        config = folder.parent / ".config/everywhere/config.toml"
        run(["everywhere", "setup", "--yes"], folder)
        config.parent.mkdir(parents=True, exist_ok=True)
        headless("codex", AGENTS["codex"].start, folder, prompt="Pick 1 berries")
        session = everywhere(folder, "session", "list", "--all")[0]["native_id"]

        def sweep(prompts, idle):
            for count in prompts:
                headless("codex", AGENTS["codex"].go_on, folder, id=session, prompt=f"Pick {count} berries")
            config.write_text(f"[capture]\nheadless = true\nidle_minutes = {idle}\n")
            run(["everywhere", "sweep"], folder)
            return "".join(path.read_text() for path in Path(folder.parent).glob("agent-memory/*/*/sessions/*/*"))

        first = sweep([2, 3], 10)
        require("is_final: false" in first and ANSWER["summary"] in first, f"there is no snapshot: {first}")
        require("is_final: true" in sweep([], 0), "it was not finalized")
        require("Pick 4 berries" in sweep([4], 0), "the further prompt was not saved")
        requests = Requests()
        headless("codex", AGENTS["codex"].start, folder, prompt="$everywhere-save")
        require(requests.holding("everywhere save --cli codex"), "Codex did not find the skill")
