"""Checks that the browser tells what real agents in tmux are doing, jumps to them, and rescues them at a limit."""

import contextlib
import json
import os
import signal
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from world import AGENTS, HOME, Requests, Terminal, everywhere, has_opencode_2, project, require, stop_opencode

REPLY = "The file is made."
MAX_DELAY = 2.0
MAX_CPU_PERCENT = 3.0
MARKS = {"working": "● working", "waiting": "◆ waiting", "idle": "○ idle", "limited": "⊘ limited"}


@dataclass
class Screens:
    """The arguments that make an agent ask for permission or never ask, and what it shows at each step."""

    asking: str
    trusting: str
    ready: str
    working: str
    permission: str
    limit: str


SCREENS = {
    "claude": Screens(
        "--permission-mode default",
        "--permission-mode default --allowedTools Bash",
        "for shortcuts",
        "esc to interrupt",
        "Do you want",
        "(429)",
    ),
    "codex": Screens(
        "-m gpt-5.5 -a on-request -s read-only",
        "-m gpt-5.5",
        "for shortcuts",
        "esc to interrupt",
        "Would you like",
        "hit your usage limit",
    ),
    "gemini": Screens("", "--yolo", "Type your message", "esc to cancel", "Allow once", "Usage limit reached"),
    "opencode": Screens("", "", "Ask anything", "esc interrupt", "Allow once", "exceeded your current quota"),
}


class Window(Terminal):
    """A window of the tmux session `lab`."""

    def __init__(self, name: str, command: str, folder: Path) -> None:
        self.target = f"lab:{name}"
        super().tmux("new-window", "-d", "-t", "lab:", "-n", name, "-c", str(folder), f"{command}; sleep 600")

    def tmux(self, *words: str) -> str:
        return super().tmux(words[0], "-t", self.target, *words[1:])

    def screen(self) -> str:
        return self.tmux("capture-pane", "-p")

    def process(self) -> int:
        """The id of the program that the window's shell started."""
        shell = self.tmux("display-message", "-p", "#{pane_pid}").strip()
        return int(Path(f"/proc/{shell}/task/{shell}/children").read_text().split()[0])


@contextlib.contextmanager
def attached_tmux() -> Iterator[None]:
    """A jump needs a client, so the session `lab` is attached from a pane of another session."""
    with Terminal(["env", "-u", "TMUX", "tmux", "new-session", "-s", "lab"], HOME) as outer:
        outer.until(lambda: "lab" in outer.tmux("list-clients", "-F", "#{session_name}"), "a tmux client")
        try:
            yield
        finally:
            stop_opencode()


def add_script(prompt: str, steps: list[dict]) -> None:
    path = HOME / "script.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {prompt: steps}))


def shell_step(name: str, command: str, wait: float) -> dict:
    call = {"cmd" if name == "codex" else "command": command}
    return {"wait": wait, "say": "Running.", "tool": AGENTS[name].shell_tool, "input": call}


class Browser(Window):
    """The browser of one project, which notes how long each status takes to appear."""

    def __init__(self, folder: Path) -> None:
        super().__init__("browser", "everywhere --project .", folder)
        self.folder = folder
        self.delays: dict[str, float] = {}

    def expect(self, step: str, status: str | None) -> None:
        def is_shown() -> bool:
            screen = self.screen()
            return [state for state, mark in MARKS.items() if mark in screen] == ([status] if status else [])

        began = time.monotonic()
        self.until(is_shown, f"the status {status} ({step})")
        self.delays[step] = time.monotonic() - began
        listed = everywhere(self.folder, "session", "list", "--project", ".")[0]
        require(listed.get("status") == status, f"at the step {step}, the JSON has {listed.get('status')}")


def work_and_crash(name: str, is_hidden: bool, browser: Browser) -> None:
    screens = SCREENS[name]
    (browser.folder / "opencode.json").write_text('{"permission": {"bash": "ask"}}')
    step = shell_step(name, "touch made; sleep 6", 6)
    if name == "codex":
        step["input"] |= {"sandbox_permissions": "require_escalated", "justification": "May I?"}
    prompt = f"Make a file for {name}"
    add_script(prompt, [step, {"say": REPLY}])

    prefix = "env -u TMUX -u TMUX_PANE " if is_hidden else ""
    agent = Window("agent", f"{prefix}{name} {screens.asking}", browser.folder)
    agent.wait_for(screens.ready)
    agent.say(prompt)
    agent.wait_for(screens.working)
    browser.expect("working", "working")
    agent.wait_for(screens.permission)
    browser.expect("waiting", "waiting")
    require(everywhere(browser.folder, "session", "search", "is:waiting"), "is:waiting finds nothing")

    browser.tmux("select-window")
    browser.tmux("send-keys", "Enter")
    if is_hidden:
        browser.wait_for("/dev/pts/")
        browser.tmux("send-keys", "Enter")
    else:
        browser.until(lambda: agent.tmux("display-message", "-p", "#{window_active}").strip() == "1", "the jump")
    agent.tmux("send-keys", "Enter")
    browser.expect("allowed", "working")
    agent.wait_for(REPLY)
    browser.expect("idle", "idle")

    agent.say(f"{prompt} again")
    agent.wait_for(screens.permission)
    os.kill(agent.process(), signal.SIGKILL)
    browser.expect("killed", None)


def resume_and_hit_limit(name: str, browser: Browser) -> None:
    """The transcript still ends in the call that was waiting, which must not be believed."""
    stop_opencode()
    agent = Window("resumed", "everywhere resume", browser.folder)
    # OpenCode 2 finishes the interrupted turn by itself.
    agent.wait_for("Done." if name == "opencode" and has_opencode_2() else REPLY)
    browser.expect("resumed", "idle")

    add_script("Use up the quota", [{"limit": 7200}])
    agent.say("Use up the quota")
    agent.wait_for(SCREENS[name].limit)
    browser.expect("limited", "limited")
    # Claude Code is told the time only on a subscription, and the lab gives it an API key.
    require(name == "claude" or "limited until" in browser.screen(), "the time of the reset is not shown")
    if name == "codex":
        browser.wait_for("100% of 5h quota")


def rescue(browser: Browser) -> None:
    browser.tmux("send-keys", "C-q")
    browser.wait_for("Continue elsewhere")
    browser.tmux("send-keys", "Enter")
    browser.wait_for("I have the conversation so far")
    requests = Requests()
    browser.say("Go on from there")
    browser.until(lambda: requests.holding(REPLY, "Go on from there"), "the rescued conversation")


def states(name: str, place: str) -> None:
    """With the place "hidden", the agent does not know of tmux, so its pane cannot be read."""
    with attached_tmux():
        browser = Browser(project(f"status-{name}-{place}"))
        work_and_crash(name, place == "hidden", browser)
        if place != "hidden":
            resume_and_hit_limit(name, browser)
            rescue(browser)
    print("  seconds until shown:", ", ".join(f"{step} {delay:.1f}" for step, delay in browser.delays.items()))
    require(max(browser.delays.values()) <= MAX_DELAY, f"a status took over {MAX_DELAY} s")


def cpu_percent(process: int, seconds: int) -> float:
    """The share of a core that a process and its children use."""

    def ticks() -> int:
        return sum(map(int, Path(f"/proc/{process}/stat").read_text().rsplit(") ", 1)[1].split()[11:15]))

    before = ticks()
    time.sleep(seconds)
    return 100 * (ticks() - before) / os.sysconf("SC_CLK_TCK") / seconds


def load(names: list[str]) -> None:
    """Ten agents each run a command every few seconds."""
    with attached_tmux():
        browser = Window("browser", "everywhere", HOME)
        time.sleep(5)
        at_rest = cpu_percent(browser.process(), 10)
        agents = []
        for number in range(10):
            name = names[number % len(names)]
            add_script(f"Keep {name} busy", [shell_step(name, f"echo {step}", 4) for step in range(100)])
            agent = Window(f"agent{number}", f"{name} {SCREENS[name].trusting}", project(f"load-{number}"))
            agents.append((name, agent))
            agent.wait_for(SCREENS[name].ready)
        for name, agent in agents:
            agent.say(f"Keep {name} busy")
        browser.wait_for("● 10")
        busy = cpu_percent(browser.process(), 30)
    print(f"  percent of a core: {at_rest:.1f} with no agent, {busy:.1f} with ten")
    require(at_rest == 0 and busy < MAX_CPU_PERCENT, "the browser uses too much")
