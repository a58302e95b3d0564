"""The checks that `run` makes. Each prints a line per case."""

import argparse
import functools
import itertools
import sys
import time

from archiving import STORES, imported, restored, travels
from capturing import hooks, sweeps
from continuing import forked, other_store, round_trip
from opencode import account, integrated, refused, upgraded
from privacy import privacy
from status import SCREENS, load, states
from summaries import summary
from world import (
    AGENTS,
    HOME,
    RESULT,
    Failed,
    Requests,
    Terminal,
    everywhere,
    first_prompt,
    has_opencode_2,
    headless,
    last_reply,
    project,
    require,
    set_up,
    stop_opencode,
    version,
)


def start(name, folder):
    headless(name, AGENTS[name].start, folder, prompt=first_prompt(name))
    return everywhere(folder, "session", "list", "--all", "--project", ".")[0]


@functools.cache
def source(name):
    """A session of the agent's own, with a prompt, a tool call and a reply."""
    return start(name, project(f"from-{name}"))


def go_on(terminal, name):
    """The agent draws the history, and sends it with the next prompt."""
    requests = Requests()
    terminal.wait_for(last_reply(name))
    terminal.wait_for(first_prompt(name))
    terminal.say("And the pears")
    history = first_prompt(name), RESULT, last_reply(name), "And the pears"
    terminal.until(lambda: requests.holding(*history), "a request with the whole history")


def native(name):
    session = source(name)
    with Terminal(["everywhere"], HOME) as terminal:
        terminal.wait_for("f1 help")
        terminal.tmux("send-keys", f"{name}berries cli:{name}", "Enter", "Enter")
        terminal.until(lambda: "f1 help" not in terminal.screen(), "the end of the browser")
        go_on(terminal, name)
        time.sleep(2)
    require(
        everywhere(HOME, "session", "show", session["id"])["prompt_count"] == 2, "the prompt went to another session"
    )


def pair(name, target):
    session = source(name)
    with Terminal(["everywhere", "resume", session["id"], "--cli", target], HOME) as terminal:
        go_on(terminal, name)


def hand_off(target, folder, prompt, *arguments):
    plan = everywhere(folder, "resume", *arguments, "--cli", target, "--no-launch")
    requests = Requests()
    headless(target, AGENTS[target].go_on, folder, id=plan["native_id"], prompt=prompt)
    body = requests.holding("everywhere session show", prompt)
    require(body, "no request held the history")
    return plan, body


def chain(*names):
    folder = project("-".join(["chain", *names]))
    start(names[0], folder)
    prompts = [first_prompt(names[0]), *(f"This is stop number {stop}." for stop in range(1, len(names)))]
    for target, prompt in zip(names[1:], prompts[1:], strict=True):
        _, body = hand_off(target, folder, prompt)
    require([body.count(prompt) for prompt in prompts] == [1] * len(prompts), "a prompt was not sent exactly once")
    require(RESULT in body, "the first tool result was lost on the way")
    require(body.count("handed over from") == 1, "notes piled up")
    last = everywhere(folder, "session", "list", "--all", "--project", ".")[0]
    turns = everywhere(folder, "session", "show", last["id"])["turns"]
    # `opencode run` stores its argument with quotes around it.
    read = [turn["content"].strip('"') for turn in turns if turn["role"] == "user"]
    require(read == prompts, f"the prompts read back as {read}")
    everywhere(folder, "index", "--rebuild")
    segments = everywhere(folder, "session", "lineage", last["id"])["segments"]
    found = [(segment["cli"], segment["turn_count"]) for segment in segments]
    require(found == [(names[0], 3), *((name, 2) for name in names[1:])], f"the lineage is {found}")


def other(session, target):
    hand_off(target, project(f"others-{target}"), "And the pears", session, "--dir", ".")


def cases(options):
    names = options.agents
    if "native" in options.checks:
        yield from ((native, name) for name in names)
    if "pairs" in options.checks:
        yield from ((pair, *both) for both in itertools.permutations(names, 2))
    if "chain" in options.checks:
        yield chain, "claude", "codex", "gemini", "claude"
        yield chain, "opencode", "claude", "opencode", "codex"
        yield chain, "copilot", "vibe", "qwen", "kimi", "vibe", "copilot"
    if "continuing" in options.checks:
        both = [name for name in ["claude", "codex"] if name in names]
        yield from ((forked, name, place) for name in both for place in ["end", "prompt"])
        yield from ((other_store, name) for name in both)
        yield from ((round_trip, *order) for order in itertools.permutations(both, 2))
    if "privacy" in options.checks:
        yield from ((privacy, name) for name in names)
    if "summaries" in options.checks:
        yield from ((summary, name) for name in ["claude", "codex"] if name in names)
    if "capture" in options.checks:
        yield from [(hooks,), (sweeps,)]
    if "archive" in options.checks:
        yield from ((restored, name) for name in names if name in STORES)
        yield from ((imported, loss) for loss in ["session", "database"] if "opencode" in names)
    if "machines" in options.checks:
        targets = [name for name in ["codex", "claude"] if name in names]
        yield from ((travels, sharing, name) for name in targets for sharing in ["summary", "shared"])
    if "opencode" in options.checks and "opencode" in names:
        yield from [(integrated,), (account,)]
        if has_opencode_2():
            yield (refused,)
        if has_opencode_2() and options.opencode_1:
            yield upgraded, options.opencode_1
    watched = [name for name in names if name in SCREENS]
    if "status" in options.checks:
        yield from ((states, name, "tmux") for name in watched)
    if "status-hidden" in options.checks:
        yield from ((states, name, "hidden") for name in watched)
    if "load" in options.checks:
        yield load, watched
    if options.others:
        config = HOME / ".config/everywhere/config.toml"
        config.parent.mkdir(parents=True, exist_ok=True)
        own = {session["id"] for session in everywhere(HOME, "session", "list", "--all", "--limit", "0")}
        config.write_text(f"homes = [{options.others!r}]\n")
        sessions = [it for it in everywhere(HOME, "session", "list", "--all", "--limit", "0") if it["id"] not in own]
        yield from ((other, it["id"], name) for it in sessions for name in names if name != it["cli"])


def main():
    parser = argparse.ArgumentParser()
    checks = ["native", "pairs", "chain", "privacy", "summaries", "capture", "archive", "machines", "opencode"]
    parser.add_argument("checks", nargs="*", default=[*checks, "continuing", "status"])
    parser.add_argument("--agents", type=lambda text: text.split(","), default=list(AGENTS))
    parser.add_argument("--others", help="a home folder, outside /home, each of whose sessions is handed to each agent")
    parser.add_argument("--opencode-1", help="the folder of OpenCode 1.x's command, for the upgrade to OpenCode 2")
    options, server, outcomes = parser.parse_args(), set_up(), []
    try:
        for name in options.agents:
            print(name, version(name), flush=True)
        for check, *arguments in cases(options):
            try:
                check(*arguments)
                outcomes.append("ok")
            except Failed as cause:
                outcomes.append(f"FAILED: {cause}")
            print(check.__name__, *arguments, outcomes[-1], flush=True)
    finally:
        stop_opencode()
        server.terminate()
    print(f"{outcomes.count('ok')} of {len(outcomes)} cases passed")
    sys.exit(outcomes.count("ok") != len(outcomes))


main()
