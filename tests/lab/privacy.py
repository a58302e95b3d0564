"""A real agent runs the command that a hand-off's note names, and must not send the secret that it would print."""

import json
import re
import uuid

from world import AGENTS, HOME, Requests, everywhere, headless, project, require

SECRET = "ghp_" + "Xq7r" * 9
REPLY = "The gooseberry deploy is done."
# These agents refuse the command unless they are given a flag.
PERMISSIONS = {"gemini": "--yolo", "qwen": "--yolo", "copilot": "--allow-all", "vibe": "--auto-approve"}


def plant_session(folder):
    """Writes a Claude Code session whose prompt has the secret, and returns its id."""
    native_id = str(uuid.uuid4())
    turns = [("user", f"Deploy with {SECRET} please."), ("assistant", [{"type": "text", "text": REPLY}])]
    rows = [
        {
            "type": role,
            "uuid": f"{native_id}-{number}",
            "sessionId": native_id,
            "cwd": str(folder),
            "timestamp": f"2027-01-02T10:00:0{number}Z",
            "message": {"role": role, "content": content},
        }
        for number, (role, content) in enumerate(turns)
    ]
    path = HOME / f".claude/projects/planted/{native_id}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return native_id


def run_in_agent(name, arguments, folder, command, **values):
    """Has the model call the agent's shell tool, and checks the request that carries the result."""
    agent, script = AGENTS[name], HOME / "script.json"
    prompt = f"Read the record {uuid.uuid4().hex[:8]} again."
    field = "cmd" if "cmd" in agent.shell_input else "command"
    # Codex starts a login shell, which sets PATH anew.
    line = f"PATH={HOME}/program:$PATH; {command}" if name == "codex" else command
    call = {"say": "Reading.", "tool": agent.shell_tool, "input": agent.shell_input | {field: line}}
    usual, requests = script.read_text(), Requests()
    script.write_text(json.dumps({prompt: [call]}))
    if name in PERMISSIONS and PERMISSIONS[name] not in arguments:
        arguments += f" {PERMISSIONS[name]}"
    try:
        headless(name, arguments, folder, prompt=prompt, **values)
    finally:
        script.write_text(usual)
    # Only `session show` prints the size of a session.
    require(requests.holding(prompt, "1 prompt, 0 tool calls", REPLY), f"{name} never sent what `{command}` prints")
    require(not requests.holding(SECRET), f"{name} sent the secret after `{command}`")


def privacy(name):
    folder = project(f"privacy-{name}")
    source = plant_session(folder)
    # The notes of earlier releases have no --redact.
    run_in_agent(name, AGENTS[name].start, folder, f"everywhere session show {source}")
    if name != "claude":
        plan = everywhere(folder, "resume", source, "--cli", name, "--no-launch")
        note = everywhere(folder, "session", "show", plan["id"])["turns"][-1]["content"]
        command = re.search(r"`(everywhere [^`]+)`", note)[1]
        run_in_agent(name, AGENTS[name].go_on, folder, command, id=plan["native_id"])
