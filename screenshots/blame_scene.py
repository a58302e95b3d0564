"""A made-up file and the sessions that wrote it. The demo has no files on disk, so `blame` cannot use it."""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

PATH = "src/auth/session.ts"

FIRST_DRAFT = """\
import { api } from "../api/client";
import { isFresh, type Tokens, type TokenStore } from "./tokens";

export class Session {
  constructor(private store: TokenStore) {}

"""
REFRESH = """\
  async refresh(): Promise<Tokens> {
    return navigator.locks.request("auth", async () => {
      // Another tab may have refreshed while we waited.
      const current = this.store.read();
      return isFresh(current) ? current : this.rotate(current);
    });
  }

"""
ROTATE = """\
  private async rotate({ refreshToken }: Tokens): Promise<Tokens> {
    const tokens = await api.post("/oauth/token", { refreshToken });
    this.store.write(tokens);
    return tokens;
  }

"""
BY_HAND = "  get user() {\n    return this.store.read().user;\n  }\n\n"
LOG_OUT = """\
  async logOut(): Promise<void> {
    await api.post("/oauth/revoke", this.store.read());
    this.store.clear();
  }
"""


@dataclass
class Request:
    title: str
    days_ago: float
    prompt: str
    reply: str
    code: str

    @property
    def time(self) -> str:
        return (datetime.now(UTC) - timedelta(days=self.days_ago)).isoformat()


def write_lines(path: Path, rows: list[dict[str, Any]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_claude(home: Path, name: str, request: Request) -> None:
    edit = {"file_path": PATH, "old_string": "TODO", "new_string": request.code}
    reply = [{"type": "text", "text": request.reply}, {"type": "tool_use", "id": "1", "name": "Edit", "input": edit}]
    base = {"sessionId": name, "cwd": str(home), "timestamp": request.time}
    rows: list[dict[str, Any]] = [
        base | {"type": "user", "uuid": f"{name}-1", "parentUuid": None, "message": {"content": request.prompt}},
        base | {"type": "assistant", "uuid": f"{name}-2", "parentUuid": f"{name}-1", "message": {"content": reply}},
        {"type": "custom-title", "customTitle": request.title},
    ]
    write_lines(home / f".claude/projects/shop/{name}.jsonl", rows)


def write_codex(home: Path, request: Request) -> None:
    thread = "01a2d54e-44ee-75f2-825c-3b9d61c0a7e1"
    added = "".join(f"+{line}\n" for line in request.code.splitlines())
    patch = f"*** Begin Patch\n*** Update File: {PATH}\n@@\n{added}*** End Patch"
    payloads = [
        ("session_meta", {"id": thread, "timestamp": request.time, "cwd": str(home), "source": "cli"}),
        ("event_msg", {"type": "user_message", "message": request.prompt}),
        ("event_msg", {"type": "agent_message", "message": request.reply}),
        ("response_item", {"type": "custom_tool_call", "name": "apply_patch", "call_id": "1", "input": patch}),
    ]
    rows = [{"timestamp": request.time, "type": kind, "payload": payload} for kind, payload in payloads]
    write_lines(home / f".codex/sessions/2027/01/01/rollout-2027-01-01T10-00-00-{thread}.jsonl", rows)


def create(home: Path) -> None:
    first = Request("Add login sessions", 40, "Keep users logged in.", "Tokens go in a store.", FIRST_DRAFT + ROTATE)
    race = Request(
        "Fix token refresh race",
        0.1,
        "Users get logged out at random, mostly with several tabs open. Find out why and fix it.",
        "The refresh token is reused when two tabs hit a 401 at once. The server takes the second use for theft and "
        "revokes the session. Tabs need to take turns, so I'll put the refresh under a Web Lock.",
        REFRESH,
    )
    write_claude(home, "login", first)
    write_claude(home, "race", race)
    write_codex(home, Request("", 12, "Revoke the token on logout", "The server has an endpoint for it.", LOG_OUT))
    (home / PATH).parent.mkdir(parents=True)
    (home / PATH).write_text(FIRST_DRAFT + REFRESH + ROTATE + BY_HAND + LOG_OUT + "}\n")
