"""The real CLIs, the scripted model and a terminal. This runs inside `isolate`."""

import functools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

HOME, LAB, PORT = Path.home(), Path(__file__).resolve().parent, "8900"
LOG = HOME / "requests.jsonl"
AGENT_PATH = f"{os.environ['PATH']}:{HOME}/program"


@dataclass
class Agent:
    """The arguments are split like a shell's, and {id} and {prompt} are then filled in."""

    shell_tool: str
    shell_input: dict
    start: str
    go_on: str


COMMAND = "expr 730000000 + 46007"
RESULT = "730046007"
AGENTS = {
    "claude": Agent("Bash", {"command": COMMAND}, "-p {prompt} --allowedTools Bash", "--resume {id} -p {prompt}"),
    "codex": Agent(
        "exec_command",
        {"cmd": COMMAND},
        "exec --skip-git-repo-check -m gpt-5.5 {prompt}",
        "exec --skip-git-repo-check resume {id} {prompt}",
    ),
    "gemini": Agent("run_shell_command", {"command": COMMAND}, "--yolo -p {prompt}", "--resume {id} -p {prompt}"),
    "opencode": Agent("bash", {"command": COMMAND}, "run {prompt}", "run -m lab/kimi-k2.5 -s {id} {prompt}"),
    "copilot": Agent("bash", {"command": COMMAND, "description": "Count"}, "-p {prompt}", "--resume={id} -p {prompt}"),
    "qwen": Agent("run_shell_command", {"command": COMMAND}, "--yolo -p {prompt}", "--resume {id} -p {prompt}"),
    "kimi": Agent("Bash", {"command": COMMAND}, "-p {prompt}", "-S {id} -m lab/k2 -p {prompt}"),
    "vibe": Agent("bash", {"command": COMMAND}, "--auto-approve -p {prompt}", "--resume {id} -p {prompt}"),
}


class Failed(Exception):
    pass


def require(condition, message):
    if not condition:
        raise Failed(message)


def first_prompt(name):
    return f"Count the {name}berries in the basket."


def last_reply(name):
    return f"The basket holds six {name}berries."


def version(name: str) -> str:
    found = re.search(r"\d+(\.\d+)+", run([name, "--version"], HOME))
    return found[0] if found else "unknown"


@functools.cache
def has_opencode_2() -> bool:
    """Whether the first `opencode` on PATH is OpenCode 2, which installs a second command beside it."""
    program = shutil.which("opencode", path=AGENT_PATH)
    return program is not None and Path(program).with_name("opencode2").exists()


def stop_opencode() -> None:
    """OpenCode 2 leaves a service running, which holds its port and keeps to the home that it was started in."""
    if has_opencode_2():
        run(["opencode", "service", "stop"], HOME)


def write_shim(name: str, first_folder: str = "") -> None:
    """The agents find our program, but not the shims. `first_folder` may hold another release of the agent."""
    path = ":".join(folder for folder in [first_folder, AGENT_PATH] if folder)
    shim = HOME / "bin" / name
    shim.write_text(f'#!/bin/sh\nPATH={shlex.quote(path)} exec {LAB}/agents/{name} {PORT} "$@"\n')
    shim.chmod(0o755)


def set_up():
    """Starts the model, and puts shims on PATH that point each CLI at it."""
    if has_opencode_2():
        AGENTS["opencode"].shell_tool = "shell"
    script = {
        first_prompt(name): [
            {"say": "Counting.", "think": "A command will tell.", "tool": agent.shell_tool, "input": agent.shell_input},
            {"say": last_reply(name)},
        ]
        for name, agent in AGENTS.items()
    }
    (HOME / "script.json").write_text(json.dumps(script))
    (project("program") / "everywhere").symlink_to(HOME / "bin/everywhere")
    for name in AGENTS:
        write_shim(name)
    os.environ["PATH"] = f"{HOME}/bin:{AGENT_PATH}"
    LOG.touch()
    variables = os.environ | {"MODEL_SCRIPT": str(HOME / "script.json")}
    server = subprocess.Popen(
        [sys.executable, "-B", LAB / "model_server", PORT, LOG], env=variables, stderr=subprocess.DEVNULL
    )
    time.sleep(1)
    return server


def run(words, folder):
    variables = os.environ | {"PWD": str(folder)}
    try:
        done = subprocess.run(
            words, cwd=folder, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=180
        )
    except subprocess.TimeoutExpired as error:
        raise Failed(str(error)) from error
    require(
        done.returncode == 0,
        f"{shlex.join(words)} exited with {done.returncode}: {(done.stderr or done.stdout)[-400:]}",
    )
    return done.stdout


def everywhere(folder, *words):
    return json.loads(run(["everywhere", *words, "--format", "json"], folder))


def headless(name, arguments, folder, **values):
    return run([name, *(word.format(**values) for word in shlex.split(arguments))], folder)


def project(name):
    folder = HOME / name
    folder.mkdir(exist_ok=True)
    return folder


class Requests:
    """What the model is sent from now on."""

    def __init__(self):
        LOG.write_text("")

    def holding(self, *texts):
        """Whether one request holds all of these. None may have been refused."""
        lines = [json.loads(line) for line in LOG.read_text().splitlines(keepends=True) if line.endswith("\n")]
        refused = [line["rejected"] for line in lines if line["rejected"]]
        require(not refused, f"the model refused a request: {refused[:1]}")
        bodies = [json.dumps(line["body"]) for line in lines]
        return next((body for body in bodies if all(text in body for text in texts)), None)


class Terminal:
    def __init__(self, words, folder):
        self.tmux("new-session", "-d", "-x", "140", "-y", "70", "-c", str(folder), f"{shlex.join(words)}; sleep 600")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.tmux("kill-server")
        time.sleep(1)

    def tmux(self, *words):
        return subprocess.run(["tmux", *words], capture_output=True, text=True).stdout

    def until(self, condition, what):
        for _ in range(300):
            if condition():
                return
            time.sleep(0.2)
        raise Failed(f"{what} never came; the screen has:\n{self.screen().rstrip()}")

    def screen(self):
        return self.tmux("capture-pane", "-p", "-J", "-S", "-200")

    def wait_for(self, text):
        self.until(lambda: text in self.screen(), repr(text))

    def say(self, prompt):
        time.sleep(2)
        self.tmux("send-keys", "-l", prompt)
        self.wait_for(prompt)
        time.sleep(0.7)
        self.tmux("send-keys", "Enter")
