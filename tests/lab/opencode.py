"""What only OpenCode needs: two releases on one database, a background service, and its own ways to be extended."""

import json
import os
from pathlib import Path

from archiving import script, sweep
from capturing import home
from world import (
    AGENTS,
    RESULT,
    Requests,
    Terminal,
    everywhere,
    first_prompt,
    has_opencode_2,
    headless,
    last_reply,
    require,
    run,
    stop_opencode,
    write_shim,
)

OPENCODE = AGENTS["opencode"]


def start(folder: Path, words: str) -> dict:
    headless("opencode", OPENCODE.start, folder, prompt=f"{first_prompt('opencode')} {words}")
    return everywhere(folder, "session", "search", words)[0]


def goes_on(folder: Path, session: dict, *history: str) -> str:
    """Resumes the session, checks that OpenCode sends its history, and returns the id that it has there."""
    native_id = everywhere(folder, "resume", session["id"], "--no-launch")["native_id"]
    requests = Requests()
    headless("opencode", OPENCODE.go_on, folder, id=native_id, prompt="And the pears")
    require(requests.holding(RESULT, last_reply("opencode"), *history, "And the pears"), f"{history} was not sent")
    return native_id


def upgraded(old_release: str) -> None:
    """Sessions of 1.x are listed once and go on in OpenCode 2, whatever either release has done to them."""
    steps = script()
    steps[first_prompt("opencode")][0]["tool"] = "bash"
    with home("upgraded", steps) as folder:
        try:
            write_shim("opencode", old_release)
            run(["everywhere", "setup", "--yes"], folder)
            first, deleted, continued = (start(folder, words) for words in ["Walrus", "Otter", "Heron"])
            sweep(folder)
            write_shim("opencode")
            # OpenCode 2 has not run yet, so it has not migrated anything.
            require(goes_on(folder, first, "Walrus") == first["native_id"], "the first session got another id")
            run(["opencode", "session", "delete", deleted["native_id"]], folder)
            stop_opencode()
            write_shim("opencode", old_release)
            later = start(folder, "Badger")
            headless("opencode", OPENCODE.go_on, folder, id=continued["native_id"], prompt="And the plums")
            listed = {it["id"]: it.get("archived", False) for it in everywhere(folder, "session", "list", "--all")}
            expected = {it["id"]: it is deleted for it in [first, deleted, continued, later]}
            require(listed == expected, f"the list is {listed}")
            goes_on(folder, first, "Walrus")
        finally:
            write_shim("opencode")
        for session, words in [(deleted, "Otter"), (later, "Badger")]:
            require(goes_on(folder, session, words) == session["native_id"], f"{words} got another id")
        goes_on(folder, continued, "Heron", "And the plums")


def account() -> None:
    """A session in another data folder is resumed there, while OpenCode runs for the usual one."""
    with home("account", script()) as folder:
        os.environ["XDG_DATA_HOME"] = str(folder.parent / "work")
        try:
            session = start(folder, "Walrus")
            stop_opencode()
        finally:
            del os.environ["XDG_DATA_HOME"]
        start(folder, "Otter")
        with Terminal(["env", f"HOME={folder.parent}", "everywhere", "resume", session["id"]], folder) as terminal:
            terminal.wait_for("Walrus")
            terminal.wait_for(last_reply("opencode"))


def integrated() -> None:
    """OpenCode offers its model the skills that `setup` installed, and the MCP server answers it."""
    if has_opencode_2():
        # OpenCode 2 offers MCP tools only to scripts.
        steps = [
            {"tool": "skill", "input": {"id": "everywhere-recall"}},
            {"tool": "execute", "input": {"code": "return await tools.everywhere.recall({query: 'walrus'})"}},
        ]
    else:
        steps = [
            {"tool": "skill", "input": {"name": "everywhere-recall"}},
            {"tool": "everywhere_recall", "input": {"query": "walrus"}},
        ]
    with home("integrated", script() | {"Look it up": steps}) as folder:
        run(["everywhere", "setup", "--yes"], folder)
        scope = ["--global"] if has_opencode_2() else []
        run(["opencode", "mcp", "add", *scope, "everywhere", "--", "everywhere", "mcp"], folder)
        session = start(folder, "Walrus")
        requests = Requests()
        headless("opencode", OPENCODE.start, folder, prompt="Look it up")
        require(requests.holding("everywhere-save", "everywhere recall"), "the skills were not offered or not loaded")
        require(requests.holding(session["id"][:13]), "the MCP server's answer was not sent")


def refused() -> None:
    """The answer to a question, and the reason for refusing a call, are read as the user's words."""
    question = {"question": "Which color?", "header": "Color", "options": [{"label": "Teal", "description": "Calm"}]}
    steps = [{"tool": "question", "input": {"questions": [question]}}, {"tool": "shell", "input": {"command": "rm x"}}]
    with home("refused", {"Paint it": steps}) as folder:
        (folder / "opencode.json").write_text(json.dumps({"permission": {"bash": "ask"}}))
        with Terminal(["env", f"HOME={folder.parent}", "opencode"], folder) as terminal:
            terminal.wait_for("kimi-k2.5")
            terminal.say("Paint it")
            terminal.wait_for("Type your own answer")
            terminal.tmux("send-keys", "Enter")
            terminal.wait_for("Permission required")
            session = everywhere(folder, "session", "list", "--all")[0]
            # The interface asks for a reason only in a sub-agent, so this one is given as other clients give it.
            path = f"/api/session/{session['native_id']}/permission"
            request = json.loads(run(["opencode", "api", "GET", path], folder))["data"][0]["id"]
            reply = json.dumps({"decision": "reject", "message": "Keep the logs"})
            run(["opencode", "api", "POST", f"{path}/{request}/reply", "--data", reply], folder)
            terminal.wait_for("Keep the logs")
        found = [it["id"] for it in everywhere(folder, "session", "search", "in:prompt teal logs")]
        require(found == [session["id"]], f"the search for the user's words found {found}")
