"""Checks forks, another account's store, and the settings that a round trip brings back."""

import json
import time
from pathlib import Path

from world import (
    AGENTS,
    HOME,
    RESULT,
    Requests,
    Terminal,
    everywhere,
    first_prompt,
    headless,
    last_reply,
    project,
    require,
)

SECOND = "Now count the plums."
NEXT = "And the pears"
# These arguments start a session with settings that are not the defaults. Its next request or its files show them.
UNUSUAL = {
    "claude": "-p {prompt} --allowedTools Bash --model claude-haiku-4-5 --permission-mode acceptEdits",
    "codex": "exec --skip-git-repo-check -m gpt-5.5 -s workspace-write {prompt}",
}
MODELS = {"claude": "claude-haiku-4-5", "codex": "gpt-5.5"}
MODES = {"claude": '"permissionMode":"acceptEdits"', "codex": '"type":"workspace-write"'}


def latest(folder: Path) -> dict:
    return everywhere(folder, "session", "list", "--all", "--project", ".")[0]


def start(name: str, folder: Path, arguments: str) -> dict:
    headless(name, arguments, folder, prompt=first_prompt(name))
    return latest(folder)


def go_on(name: str, folder: Path, arguments: list[str], declines: bool = False) -> str:
    """Types a prompt into the resumed agent, and returns the request that holds it and the history."""
    with Terminal(["everywhere", "resume", *arguments], folder) as terminal:
        if declines:
            terminal.wait_for("[y/N]")
            terminal.tmux("send-keys", "Enter")
        terminal.wait_for(last_reply(name))
        requests = Requests()
        terminal.say(NEXT)
        terminal.until(lambda: requests.holding(first_prompt(name), RESULT, NEXT), "a request with the history")
        time.sleep(2)
        return requests.holding(first_prompt(name), RESULT, NEXT)


def forked(name: str, place: str) -> None:
    folder = project(f"fork-{name}-{place}")
    source = start(name, folder, AGENTS[name].start)
    # `codex exec resume` would switch to the default model.
    same_model = f" -m {MODELS[name]}" if name == "codex" else ""
    headless(name, AGENTS[name].go_on + same_model, folder, id=source["native_id"], prompt=SECOND)
    turns = everywhere(folder, "session", "show", source["id"])["turns"]
    before = ["--before", str(len(turns) - 1)] if place == "prompt" else []
    # The lab's Codex runs without permissions, which a fork asks about.
    body = go_on(name, folder, [source["id"], "--fork", *before], declines=name == "codex")
    require(name != "codex" or json.loads(body)["model"] == MODELS[name], "the fork has another model")
    require((SECOND in body) == (place == "end"), "the fork does not end where it should")
    require(latest(folder)["parent"] == {"id": source["id"], "relation": "fork"}, "the new session is not a fork")
    require(everywhere(folder, "session", "show", source["id"])["prompt_count"] == 2, "the source went on")


def other_store(name: str) -> None:
    folder, store = project(f"store-{name}"), project(f".{name}-work")
    config = HOME / ".config/everywhere/config.toml"
    config.parent.mkdir(parents=True, exist_ok=True)
    config.write_text(f"stores.{name} = [{json.dumps(str(store))}]\n")
    try:
        source = start(name, folder, AGENTS[name].start)
        body = go_on(name, folder, ["--store", "work"], declines=name == "codex")
        require(body.count(first_prompt(name)) == 1, "the prompt was sent again")
        copy = latest(folder)
        require(copy["parent"]["id"] == source["id"] and copy["prompt_count"] == 2, "the prompt went elsewhere")
        require(any(store.rglob(f"*{copy['native_id']}.jsonl")), "the copy is not in the other store")
    finally:
        config.unlink()


def round_trip(name: str, other: str) -> None:
    folder = project(f"round-{name}")
    start(name, folder, UNUSUAL[name])
    away = everywhere(folder, "resume", "--cli", other, "--no-launch")
    require(everywhere(folder, "resume", "--cli", other, "--no-launch") == away, "the unused copy was not reused")
    headless(other, AGENTS[other].go_on, folder, id=away["native_id"], prompt=SECOND)
    body = go_on(name, folder, ["--cli", name], declines=name == "codex")
    require(SECOND in body and json.loads(body)["model"] == MODELS[name], "the model did not come back")
    transcript = next((HOME / f".{name}").rglob(f"*{latest(folder)['native_id']}.jsonl"))
    require(MODES[name] in transcript.read_text(), "the permission mode did not come back")
