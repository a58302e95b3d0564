#!/usr/bin/env python3
"""Write a made-up Claude Code and Codex history with the shape of a real one.

    make_history.py HOME_DIR [--megabytes 1000] [--seed 1] [--shape usual]

The other shapes are `tiny` (50,000 sessions of one call), `one` (a single session), `gemini` and `opencode`.
Sizes and byte shares follow 201 published transcripts. The words come from this
Python's standard library. HOME_DIR/truth.json lists each session's id, prompts, tool calls and
tokens, and one unique word planted in a prompt, a reply, a tool input and a tool output.
"""

import argparse
import base64
import hashlib
import json
import os
import random
import re
import sqlite3
import sysconfig
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self

Json = dict[str, Any]
encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode

TINY_SESSIONS = 50_000

PROJECTS = [
    f"/home/dev/projects/{a}-{b}"
    for a in ("shop", "ledger", "atlas", "relay", "orbit", "quill", "harbor", "pixel")
    for b in ("api", "web", "cli", "infra", "docs")
]


class Words:
    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        library = Path(sysconfig.get_path("stdlib"))
        files = sorted(p for p in library.rglob("*.py") if not {"site-packages", "test"} & set(p.parts))
        self.paths = [f"src/{p.relative_to(library)}" for p in files]
        self.source = "".join(p.read_text(errors="replace") for p in files)
        self.english = " ".join(re.findall(r"# ([A-Za-z][a-z ,.']{30,})\n", self.source))

    def size(self, median: float, spread: float, most: int) -> int:
        return max(1, min(most, int(median * self.rng.lognormvariate(0, spread))))

    def cut(self, text: str, length: int) -> str:
        start = text.find(" ", self.rng.randrange(len(text) - length - 200)) + 1
        return text[start : start + length]

    def prose(self, median: float, spread: float = 1.2) -> str:
        return self.cut(self.english, self.size(median, spread, 40_000) + 12).strip()

    def code(self, median: float, spread: float = 1.9) -> str:
        return f"{self.rng.getrandbits(40):010x} " + self.cut(self.source, self.size(median, spread, 400_000))

    def reply(self) -> str:
        fenced = f"\n\n```python\n{self.code(300, 0.8)}\n```\n" if self.rng.random() < 0.08 else ""
        return self.prose(120) + fenced

    def blob(self, length: int) -> str:
        return base64.b64encode(self.rng.randbytes(length)).decode()

    def uuid(self) -> str:
        return str(uuid.UUID(int=self.rng.getrandbits(128), version=4))

    def rare(self) -> str:
        return "".join(self.rng.choice("bdfgklmnprstvz") + self.rng.choice("aeiou") for _ in range(6))


class Transcript(ABC):
    cli: str
    steps_per_prompt: int

    def __init__(self, words: Words, start: datetime) -> None:
        self.words, self.rng, self.time = words, words.rng, start
        self.id, self.cwd = words.uuid(), PROJECTS[min(int(self.rng.expovariate(0.12)), len(PROJECTS) - 1)]
        self.lines: list[Json] = []
        self.prompts, self.tool_calls = 0, 0
        self.tokens = dict(input=0, output=0, cache_read=0, cache_write=0)
        self.planted: dict[str, str] = {}

    @abstractmethod
    def path(self) -> str: ...

    @abstractmethod
    def prompt(self, text: str) -> None: ...

    @abstractmethod
    def tool(self, path: str) -> None: ...

    @abstractmethod
    def answer(self, text: str) -> None: ...

    def stamp(self) -> str:
        self.time += timedelta(milliseconds=self.rng.randrange(50, 6000))
        return self.time.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def plant(self, where: str, text: str) -> str:
        if where in self.planted:
            return text
        self.planted[where] = self.words.rare()
        return f"{text} {self.planted[where]}"

    def spend(self, cache_write: int) -> dict[str, int]:
        usage = dict(
            input=self.rng.randrange(3, 900),
            output=self.rng.randrange(20, 900),
            cache_read=self.rng.randrange(9000, 120_000),
            cache_write=cache_write,
        )
        for key, count in usage.items():
            self.tokens[key] += count
        return usage

    def exchange(self, steps: int | None = None) -> Self:
        self.prompts += 1
        self.prompt(self.plant("prompt", self.words.prose(80, 1.4)))
        for _ in range(steps or self.words.size(self.steps_per_prompt, 0.9, 150)):
            self.tool_calls += 1
            self.tool(self.rng.choice(self.words.paths))
        self.answer(self.plant("reply", self.words.prose(500, 0.9)))
        return self

    def converse(self) -> Self:
        for _ in range(self.words.size(3.2, 1.25, 400)):
            self.exchange()
        return self

    def write(self, path: Path) -> int:
        """Adds the lines so far to the store, and returns their size."""
        with path.open("ab") as file:
            size = file.write("".join(encode(line) + "\n" for line in self.lines).encode())
        self.lines.clear()
        os.utime(path, (self.time.timestamp(),) * 2)
        return size


class Claude(Transcript):
    cli, steps_per_prompt = "claude", 8
    parent: str | None = None

    def path(self) -> str:
        return f".claude/projects/{re.sub('[^A-Za-z0-9]', '-', self.cwd)}/{self.id}.jsonl"

    def add(self, kind: str, before: Json, after: Json | None = None) -> None:
        own = self.words.uuid()
        self.lines.append(
            dict(
                parentUuid=self.parent,
                isSidechain=False,
                userType="external",
                cwd=self.cwd,
                sessionId=self.id,
                version="2.1.218",
                gitBranch="main",
                type=kind,
                **before,
                uuid=own,
                timestamp=self.stamp(),
                **(after or {}),
            )
        )
        self.parent = own

    def assistant(self, blocks: list[Json]) -> None:
        used, key = self.spend(self.rng.randrange(100, 4000)), f"{self.rng.getrandbits(96):024x}"
        for block in blocks:
            usage = dict(
                input_tokens=used["input"],
                cache_creation_input_tokens=used["cache_write"],
                cache_read_input_tokens=used["cache_read"],
                cache_creation=dict(ephemeral_5m_input_tokens=used["cache_write"], ephemeral_1h_input_tokens=0),
                output_tokens=used["output"] if block is blocks[-1] else 6,
                service_tier="standard",
            )
            message = dict(
                model="claude-sonnet-4-6",
                id=f"msg_{key}",
                type="message",
                role="assistant",
                content=[block],
                stop_reason=None,
                stop_sequence=None,
                usage=usage,
            )
            self.add("assistant", dict(message=message, requestId=f"req_{key}"))

    def prompt(self, text: str) -> None:
        content: str | list[Json] = text
        if self.rng.random() < 0.01:
            image: Json = dict(
                type="image", source=dict(type="base64", media_type="image/png", data=self.words.blob(200_000))
            )
            content = [dict(type="text", text=text), image]
        self.add("user", dict(message=dict(role="user", content=content)))

    def tool(self, path: str) -> None:
        words, call, path = self.words, f"toolu_{self.rng.getrandbits(96):024x}", f"{self.cwd}/{path}"
        name = (
            self.rng.choices(["Bash", "Read", "Edit", "Grep"], [4, 3, 2, 1])[0] if self.planted.get("input") else "Bash"
        )
        output = self.plant("output", words.code(400))
        makers: dict[str, Callable[[], tuple[Json, Json]]] = {
            "Bash": lambda: (
                dict(
                    command=self.plant("input", f"pytest {path} -k '{words.code(60, 1)}'"),
                    description=words.prose(25, 0.3),
                ),
                dict(stdout=output, stderr="", interrupted=False),
            ),
            "Read": lambda: (dict(file_path=path), dict(type="text", file=dict(filePath=path, content=output))),
            "Edit": lambda: (
                dict(file_path=path, old_string=words.code(300, 1), new_string=words.code(500, 1)),
                dict(filePath=path, originalFile=words.code(14_000, 0.9)),
            ),
            "Grep": lambda: (dict(pattern=words.prose(4, 0.3), path=self.cwd), dict(mode="content", content=output)),
        }
        arguments, echo = makers[name]()
        blocks: list[Json] = [
            dict(type="thinking", thinking=words.prose(140), signature=words.blob(words.size(700, 0.9, 20_000)))
        ] * (self.rng.random() < 0.45)
        blocks += [dict(type="text", text=words.reply())] * (self.rng.random() < 0.35)
        self.assistant([*blocks, dict(type="tool_use", id=call, name=name, input=arguments)])
        for _ in range(self.rng.randrange(4)):
            self.add(
                "progress",
                dict(
                    data=dict(type="bash_progress", output=words.code(500, 1.7)), parentToolUseID=call, toolUseID=call
                ),
            )
        result = dict(tool_use_id=call, type="tool_result", content=output)
        self.add("user", dict(message=dict(role="user", content=[result])), dict(toolUseResult=echo))

    def answer(self, text: str) -> None:
        self.assistant([dict(type="text", text=text)])


class Codex(Transcript):
    cli, steps_per_prompt = "codex", 11

    def __init__(self, words: Words, start: datetime) -> None:
        super().__init__(words, start)
        self.start = start
        self.add(
            "session_meta",
            id=self.id,
            timestamp=self.stamp(),
            cwd=self.cwd,
            originator="codex_cli_rs",
            cli_version="0.139.0",
            source="cli",
            model_provider="openai",
            base_instructions=dict(text=words.prose(20_000, 0.1)),
            git=dict(branch="main"),
        )
        self.message(
            "developer", f"<permissions instructions>\n{words.prose(20_000, 0.3)}\n</permissions instructions>"
        )
        self.message("user", f"<environment_context>\n  <cwd>{self.cwd}</cwd>\n</environment_context>")

    def path(self) -> str:
        return f".codex/sessions/{self.start:%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S}-{self.id}.jsonl"

    def add(self, kind: str, **payload: Any) -> None:
        self.lines.append(dict(timestamp=self.stamp(), type=kind, payload=payload))

    def message(self, role: str, text: str) -> None:
        part = dict(type="output_text" if role == "assistant" else "input_text", text=text)
        self.add("response_item", type="message", role=role, content=[part])

    def count_tokens(self) -> None:
        def shaped(used: dict[str, int]) -> dict[str, int]:
            prompt = used["input"] + used["cache_read"]
            return dict(
                input_tokens=prompt,
                cached_input_tokens=used["cache_read"],
                output_tokens=used["output"],
                reasoning_output_tokens=0,
                total_tokens=prompt + used["output"],
            )

        last = self.spend(0)
        self.add(
            "event_msg",
            type="token_count",
            info=dict(
                total_token_usage=shaped(self.tokens), last_token_usage=shaped(last), model_context_window=258_400
            ),
        )

    def prompt(self, text: str) -> None:
        self.add("turn_context", turn_id=self.words.uuid(), cwd=self.cwd, approval_policy="on-request", model="gpt-5.4")
        self.message("user", text)
        self.add("event_msg", type="user_message", message=text, images=[])

    def say(self, text: str) -> None:
        self.add("event_msg", type="agent_message", message=text)
        self.message("assistant", text)

    def tool(self, path: str) -> None:
        words, call = self.words, f"call_{self.rng.getrandbits(96):024x}"
        output = self.plant("output", words.code(520))
        if self.rng.random() < 0.5:
            self.add("response_item", type="reasoning", summary=[], encrypted_content=words.blob(1000))
        if self.rng.random() < 0.3:
            self.say(words.reply())
        if "input" in self.planted and self.rng.random() < 0.17:
            added = "".join(f"+{line}\n" for line in words.code(900, 1).splitlines())
            self.add(
                "response_item",
                type="custom_tool_call",
                name="apply_patch",
                call_id=call,
                input=f"*** Begin Patch\n*** Update File: {path}\n@@\n{added}*** End Patch\n",
            )
            self.add("response_item", type="custom_tool_call_output", call_id=call, output=output)
        else:
            command = self.plant("input", f"rg -n '{words.code(40, 1)}' {path}")
            self.add(
                "response_item",
                type="function_call",
                name="exec_command",
                arguments=json.dumps(dict(cmd=command, workdir=self.cwd)),
                call_id=call,
            )
            if self.rng.random() < 0.4:
                self.add("event_msg", type="exec_command_end", call_id=call, aggregated_output=output, exit_code=0)
            self.add("response_item", type="function_call_output", call_id=call, output=output)
        self.count_tokens()

    def answer(self, text: str) -> None:
        self.say(text)
        self.count_tokens()


class Gemini(Transcript):
    cli, steps_per_prompt = "gemini", 8

    def __init__(self, words: Words, start: datetime) -> None:
        super().__init__(words, start)
        self.digest = hashlib.sha256(self.cwd.encode()).hexdigest()
        self.lines.append(dict(sessionId=self.id, projectHash=self.digest, startTime=self.stamp(), kind="main"))

    def path(self) -> str:
        return f".gemini/tmp/{self.digest}/chats/session-{self.id}.jsonl"

    def add(self, kind: str, **fields: Any) -> Json:
        message = dict(id=self.words.uuid(), timestamp=self.stamp(), type=kind, **fields)
        self.lines += [message, {"$set": dict(lastUpdated=self.stamp())}]
        return message

    def say(self, text: str) -> Json:
        used = self.spend(0)
        tokens = dict(input=used["input"] + used["cache_read"], cached=used["cache_read"], output=used["output"])
        return self.add("gemini", content=text, model="gemini-3.5-flash", tokens=tokens)

    def prompt(self, text: str) -> None:
        self.add("user", content=[dict(text=text)])

    def tool(self, path: str) -> None:
        call, name, output = self.words.uuid(), "run_shell_command", self.plant("output", self.words.code(500))
        result = [dict(functionResponse=dict(id=call, name=name, response=dict(output=output)))]
        arguments = dict(command=self.plant("input", f"cat {path}"))
        made = dict(id=call, name=name, args=arguments, result=result, status="success", resultDisplay=output)
        # A message is written again when its calls end.
        self.lines.append(self.say(self.words.reply()) | dict(toolCalls=[made]))

    def answer(self, text: str) -> None:
        self.say(text)


class OpenCode(Transcript):
    """Its lines are messages, each with its parts."""

    cli, steps_per_prompt = "opencode", 8
    SCHEMA = """
        CREATE TABLE IF NOT EXISTS session (id PRIMARY KEY, parent_id, directory, title, time_created, time_updated);
        CREATE TABLE IF NOT EXISTS message (id PRIMARY KEY, session_id, time_created, time_updated, data);
        CREATE TABLE IF NOT EXISTS part (id PRIMARY KEY, message_id, session_id, time_created, time_updated, data);
        CREATE TABLE IF NOT EXISTS event_sequence (aggregate_id PRIMARY KEY, seq);
        CREATE INDEX IF NOT EXISTS message_session ON message (session_id, time_created, id);
        CREATE INDEX IF NOT EXISTS part_message ON part (message_id, id);
        CREATE INDEX IF NOT EXISTS part_session ON part (session_id);
        PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"""

    def path(self) -> str:
        return ".local/share/opencode/opencode.db"

    def add(self, message: Json, *parts: Json) -> None:
        self.stamp()
        self.lines.append(message | dict(time=dict(created=int(self.time.timestamp() * 1000)), parts=parts))

    def say(self, *parts: Json) -> None:
        used = self.spend(0)
        tokens = dict(input=used["input"], output=used["output"], cache=dict(read=used["cache_read"], write=0))
        self.add(dict(role="assistant", modelID="glm-5", tokens=tokens), dict(type="step-start"), *parts)

    def prompt(self, text: str) -> None:
        self.add(dict(role="user"), dict(type="text", text=text))

    def tool(self, path: str) -> None:
        output, arguments = self.plant("output", self.words.code(500)), dict(command=self.plant("input", f"cat {path}"))
        state = dict(status="completed", input=arguments, output=output, metadata=dict(output=output, exit=0))
        self.say(dict(type="tool", tool="bash", callID=self.words.uuid(), state=state))

    def answer(self, text: str) -> None:
        self.say(dict(type="text", text=text))

    def write(self, path: Path) -> int:
        times, size = [message["time"]["created"] for message in self.lines], 0
        with closing(sqlite3.connect(path)) as database, database:
            database.executescript(self.SCHEMA)
            values = (self.id, self.cwd, times[0], times[-1])
            database.execute("INSERT INTO session VALUES (?, NULL, ?, 'New session - 1', ?, ?)", values)
            database.execute("INSERT INTO event_sequence VALUES (?, ?)", (self.id, len(times)))
            for time, message in zip(times, self.lines, strict=True):
                key, parts = f"msg_{self.id}{time}", [encode(part) for part in message.pop("parts")]
                database.execute(
                    "INSERT INTO message VALUES (?, ?, ?, ?, ?)", (key, self.id, time, time, encode(message))
                )
                rows = [(f"{key}_{at}", key, self.id, time, time, part) for at, part in enumerate(parts)]
                database.executemany("INSERT INTO part VALUES (?, ?, ?, ?, ?, ?)", rows)
                size += sum(map(len, parts))
        return size


def sessions(shape: str, words: Words, home: Path, megabytes: int) -> Iterator[Transcript]:
    """Writes the sessions, and yields each when it is whole."""
    now, written, count = datetime.now(UTC), 0, 0
    while count < TINY_SESSIONS if shape == "tiny" else written < megabytes * 1_000_000:
        kinds: dict[str, type[Gemini | OpenCode]] = {"gemini": Gemini, "opencode": OpenCode}
        kind = kinds.get(shape) or (Claude if words.rng.random() < 0.65 else Codex)
        session = (Claude if shape == "tiny" else kind)(words, now - timedelta(days=words.rng.uniform(2, 365)))
        if shape == "one":
            session.time = now - timedelta(days=30)
        path, count = home / session.path(), count + 1
        path.parent.mkdir(parents=True, exist_ok=True)
        written += (session.exchange(1) if shape == "tiny" else session.converse()).write(path)
        while shape == "one" and written < megabytes * 1_000_000:
            written += session.converse().write(path)
        yield session


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("home", type=Path)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--shape", choices=["usual", "tiny", "one", "gemini", "opencode"], default="usual")
    options = parser.parse_args()
    truth = [
        dict(
            cli=session.cli,
            native_id=session.id,
            cwd=session.cwd,
            path=session.path(),
            prompts=session.prompts,
            tool_calls=session.tool_calls,
            tokens=session.tokens,
            planted=session.planted,
        )
        for session in sessions(options.shape, Words(random.Random(options.seed)), options.home, options.megabytes)
    ]
    (options.home / "truth.json").write_text(json.dumps(truth))
    print(f"{len(truth)} sessions")


if __name__ == "__main__":
    main()
