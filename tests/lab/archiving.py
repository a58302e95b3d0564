"""Sessions that outlive their agent's clean-up, and sessions that go on on another machine."""

import json
import os
import re
import shutil
import time

from capturing import home
from world import (
    AGENTS,
    HOME,
    RESULT,
    Requests,
    everywhere,
    first_prompt,
    has_opencode_2,
    headless,
    last_reply,
    require,
    run,
    stop_opencode,
)

SECRET = "ghp_" + "aB3d" * 9
# The folders in which each agent keeps nothing but sessions.
STORES = {
    "claude": ".claude/projects",
    "codex": ".codex/sessions",
    "gemini": ".gemini/tmp",
    "copilot": ".copilot/session-state",
    "qwen": ".qwen/projects",
    "kimi": ".kimi-code/sessions",
    "vibe": ".vibe/logs/session/unified",
}


def script():
    return json.loads((HOME / "script.json").read_text())


def sweep(folder):
    """A sweep does nothing while the worker of a hook is running."""
    time.sleep(1)
    if (lock := folder.parent / ".local/state/everywhere/worker.lock").exists():
        run(["flock", str(lock), "true"], folder)
    run(["everywhere", "sweep"], folder)


def transcripts(store, session):
    return {path: path.read_bytes() for path in store.rglob(f"*{session['native_id'][:8]}*.jsonl")}


def make_old(name, files):
    then = time.time() - 45 * 86400
    for path, content in files.items():
        if name == "gemini":
            path.write_bytes(re.sub(rb'"lastUpdated":"\d{4}', b'"lastUpdated":"2020', content))
        os.utime(path, (then, then))


def clean_up(name, folder):
    """Has the agent run its own clean-up. Claude Code starts that five seconds into a run."""
    (folder.parent / ".claude/.last-cleanup").unlink(missing_ok=True)
    headless(name, AGENTS[name].start, folder, prompt="Take your time")


def restored(name):
    with home(f"restored-{name}", script() | {"Take your time": [{"say": "Done.", "wait": 9}]}) as folder:
        store, has_clean_up = folder.parent / STORES[name], name in ["claude", "gemini"]
        run(["everywhere", "setup", "--yes"], folder)
        headless(name, AGENTS[name].start, folder, prompt=first_prompt(name))
        session = everywhere(folder, "session", "list", "--all")[0]
        make_old(name, transcripts(store, session))
        sweep(folder)
        before = transcripts(store, session)
        if has_clean_up:
            clean_up(name, folder)
            require(before and not transcripts(store, session), "the agent's clean-up did not delete it")
        else:
            shutil.rmtree(store)
        everywhere(folder, "index", "--rebuild")
        hits = everywhere(folder, "session", "search", f"in:output {RESULT}")
        found = [(it["id"], it.get("archived")) for it in hits]
        require(found == [(session["id"], True)], f"the search found {found}")
        plan = everywhere(folder, "resume", session["id"], "--no-launch")
        require(plan["native_id"] == session["native_id"], "it came back as another session")
        if has_clean_up:
            clean_up(name, folder)
        after = transcripts(store, session)
        for path, content in before.items():
            is_same = after.get(path, b"").startswith(content) if name == "gemini" else after.get(path) == content
            require(is_same, f"{path} differs, or the next clean-up took it")
        requests = Requests()
        # Codex compacts a session that is resumed with another model.
        go_on = AGENTS[name].go_on + (" -m gpt-5.5" if name == "codex" else "")
        headless(name, go_on, folder, id=session["native_id"], prompt="And the pears")
        require(requests.holding(first_prompt(name), RESULT, last_reply(name), "And the pears"), "no history was sent")


def imported(loss):
    """OpenCode loses a session with a sub-agent, by its own `session delete` or with its whole database."""
    tool, field = ("subagent", "agent") if has_opencode_2() else ("task", "subagent_type")
    task = {"description": "Look", "prompt": "Look for narwhals.", field: "explore"}
    steps = script() | {task["prompt"]: [{"say": "Three narwhals."}]}
    steps[first_prompt("opencode")].insert(1, {"say": "Delegating.", "tool": tool, "input": task})
    with home(f"imported-{loss}", steps) as folder:

        def exported(native_id):
            if not has_opencode_2():
                return json.loads(run(["opencode", "export", native_id], folder))
            session = json.loads(run(["opencode", "session", "export", native_id], folder))
            # OpenCode 2 sets this to the time of the import.
            del session["info"]["time"]["updated"]
            return session

        run(["git", "init", "--quiet"], folder)
        run(["everywhere", "setup", "--yes"], folder)
        headless("opencode", AGENTS["opencode"].start, folder, prompt=first_prompt("opencode"))
        session = everywhere(folder, "session", "list", "--all")[0]
        turns = everywhere(folder, "session", "show", session["id"])["turns"]
        calls = [call for turn in turns for call in turn.get("tool_calls", [])]
        subagent = everywhere(folder, "session", "show", calls[-1]["subagent_id"])
        ids = [session["native_id"], subagent["native_id"]]
        before = [exported(it) for it in ids]
        sweep(folder)
        if loss == "session":
            run(["opencode", "session", "delete", session["native_id"]], folder)
        else:
            stop_opencode()
            shutil.rmtree(folder.parent / ".local/share/opencode")
        sweep(folder)
        everywhere(folder, "index", "--rebuild")
        for query in [f"in:output {RESULT}", "narwhals"]:
            found = [(it["id"], it.get("archived")) for it in everywhere(folder, "session", "search", query)]
            require(found == [(session["id"], True)], f"the search for {query} found {found}")
        plan = everywhere(folder, "resume", session["id"], "--no-launch")
        require(plan["native_id"] == session["native_id"], "it came back as another session")
        for old, new in zip(before, map(exported, ids), strict=True):
            require(old["messages"] == new["messages"], f"the messages of {old['info']['id']} differ")
            require(old["info"] == new["info"], f"{old['info']} came back as {new['info']}")
        require(not everywhere(folder, "session", "show", session["id"]).get("archived"), "it is still archived")
        requests = Requests()
        headless("opencode", AGENTS["opencode"].go_on, folder, id=session["native_id"], prompt="And the pears")
        history = [first_prompt("opencode"), RESULT, "Three narwhals.", last_reply("opencode"), "And the pears"]
        require(requests.holding(*history), "no history was sent")


def join(folder, remote, *flags):
    config = folder.parent / ".config/everywhere/config.toml"
    config.parent.mkdir(parents=True, exist_ok=True)
    settings = 'summarizer = "offline"\n[capture]\nheadless = true\nmin_prompts = 1\nidle_minutes = 0\n'
    config.write_text(f'machine = "{folder.parent.name}"\n{settings}')
    run(["git", "init", "--quiet"], folder)
    run(["git", "remote", "add", "origin", "git@example.com:dev/shop.git"], folder)
    run(["everywhere", "setup", "--yes", "--remote", str(remote), *flags], folder)


def travels(sharing, target):
    remote, name = HOME / f"{sharing}-{target}.git", f"{sharing}-{target}"
    run(["git", "init", "--bare", "--initial-branch=main", str(remote)], HOME)
    steps = script()
    steps[first_prompt("claude")][0]["input"] = {"command": f"expr 730000000 + 46007; pwd; echo {SECRET}"}
    with home(f"laptop-{name}", steps) as first:
        join(first, remote, *(["--share-conversations"] if sharing == "shared" else []))
        headless("claude", AGENTS["claude"].start, first, prompt=f"{first_prompt('claude')} See {first}/a.py, {SECRET}")
        session = everywhere(first, "session", "list", "--all")[0]["id"]
        require(SECRET in json.dumps(everywhere(first, "session", "show", session)), "no secret was planted")
        sweep(first)
    with home(f"desktop-{name}", steps) as second:
        join(second, remote)
        plan = everywhere(second.parent, "resume", session, "--cli", target, "--no-launch")
        require(plan["cwd"] == str(second), f"it goes on in {plan['cwd']}")
        requests = Requests()
        headless(target, AGENTS[target].go_on, second, id=plan["native_id"], prompt="And the pears")
        told = RESULT if sharing == "shared" else "only a summary of this conversation"
        body = requests.holding(first_prompt("claude"), last_reply("claude"), f"{second}/a.py", told, "And the pears")
        require(body and SECRET not in body and str(first) not in body, "the history was not sent as it should be")
        sweep(second)
        theirs = everywhere(second, "session", "lineage", session)["segments"]
    with home(f"laptop-{name}", steps):
        sweep(first)
        ours = everywhere(first, "session", "lineage", session)["segments"]
    require([(it["cli"], it["turn_count"]) for it in ours] == [("claude", 3), (target, 2)], f"the lineage is {ours}")
    require(ours == theirs, f"the other machine's lineage is {theirs}")
    for repo in [remote, first.parent / "agent-memory", second.parent / "agent-memory"]:
        objects = run(["sh", "-c", "git cat-file --batch-all-objects --batch | tr -cd '[:print:]'"], repo)
        require("[REDACTED]" in objects and SECRET not in objects, f"the secret is in {repo}")
        require((RESULT in objects) == (sharing == "shared"), f"tool output is not as `{sharing}` says in {repo}")
