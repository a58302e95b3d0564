"""The Anthropic Messages API: /v1/messages (streamed or not) and /v1/messages/count_tokens.

A step may list parallel calls beside its own: "also": [{"tool": ..., "input": ...}],
and may override token counts: "usage": {"output_tokens": 200}. A request of more than MODEL_CONTEXT_TOKENS
(default one million, at four characters a token) is refused as too long.
"""

import json
import os
import re
import uuid

from script import Rejected, next_step, sse

USAGE = {
    "input_tokens": 120,
    "cache_creation_input_tokens": 300,
    "cache_read_input_tokens": 2000,
    "cache_creation": {"ephemeral_5m_input_tokens": 100, "ephemeral_1h_input_tokens": 200},
    "output_tokens": 45,
    "service_tier": "standard",
}
SIGNATURE = "c2lnbmVkLWJ5LXRoZS1zdGFuZC1pbg=="


def serves(path):
    return path.split("?")[0].endswith(("/messages", "/messages/count_tokens"))


def answer(path, body):
    size, limit = len(json.dumps(body)) // 4, int(os.environ.get("MODEL_CONTEXT_TOKENS", 1_000_000))
    if "count_tokens" in path:
        return "application/json", json.dumps({"input_tokens": size})
    if size > limit:
        raise Rejected(f"prompt is too long: {size} tokens > {limit} maximum")
    turns = merge(body.get("messages", []))
    check(turns)
    step = next_step(*position(turns))
    content = []
    if "think" in step:
        content.append({"type": "thinking", "thinking": step["think"], "signature": SIGNATURE})
    if "say" in step:
        content.append({"type": "text", "text": step["say"]})
    for call in [step, *step.get("also", [])] if "tool" in step else []:
        content.append({"type": "tool_use", "id": new_id("toolu"), "name": call["tool"], "input": call["input"]})
    message = {
        "id": new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": body.get("model"),
        "content": content,
        "stop_reason": "tool_use" if "tool" in step else "end_turn",
        "stop_sequence": None,
        "usage": {**USAGE, **step.get("usage", {})},
    }
    if body.get("stream"):
        return "text/event-stream", sse((event["type"], event) for event in stream(message))
    return "application/json", json.dumps(message)


def new_id(prefix):
    return f"{prefix}_01{uuid.uuid4().hex[:22]}"


def merge(messages):
    """(role, blocks) per turn; like the real API, joins neighbouring messages of one role."""
    turns = []
    for message in messages:
        role, content = message["role"], message["content"]
        if role == "system":
            continue
        if not content:
            raise Rejected("messages: all messages must have non-empty content")
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else list(content)
        if turns and turns[-1][0] == role:
            turns[-1][1].extend(blocks)
        else:
            turns.append((role, blocks))
    return turns


def of_type(blocks, kind):
    return [block for block in blocks if block.get("type") == kind]


def check(turns):
    if not turns:
        raise Rejected("messages: at least one message is required")
    waiting, seen = [], set()
    for role, blocks in turns:
        if role not in ("user", "assistant"):
            raise Rejected(f"messages: unexpected role {role}")
        if any(not block.get("text", "").strip() for block in of_type(blocks, "text")):
            raise Rejected("text content blocks must contain non-whitespace text")
        if any(block.get("signature") != SIGNATURE for block in of_type(blocks, "thinking")):
            raise Rejected("Invalid `signature` in `thinking` block")
        results = of_type(blocks, "tool_result")
        if sorted(result.get("tool_use_id", "") for result in results) != sorted(waiting):
            raise Rejected("each `tool_use` needs exactly one `tool_result` in the next message, and the reverse")
        if blocks[: len(results)] != results:
            raise Rejected("`tool_result` blocks must come first in their message")
        if any(result.get("is_error") and not result.get("content") for result in results):
            raise Rejected("tool_result: content cannot be empty if `is_error` is true")
        waiting = []
        for call in of_type(blocks, "tool_use"):
            if not re.fullmatch(r"[a-zA-Z0-9_-]+", call.get("id", "")) or call["id"] in seen:
                raise Rejected("tool_use.id must be unique and match ^[a-zA-Z0-9_-]+$")
            if not re.fullmatch(r"[a-zA-Z0-9_-]{1,128}", call.get("name", "")):
                raise Rejected("tool_use.name must match ^[a-zA-Z0-9_-]{1,128}$")
            if not isinstance(call.get("input"), dict):
                raise Rejected("tool_use.input must be an object")
            seen.add(call["id"])
            waiting.append(call["id"])
    if waiting:
        raise Rejected("`tool_use` ids were found without `tool_result` blocks immediately after")


def position(turns):
    """The newest prompt and the number of replies since. Text beside a tool result is no prompt."""
    prompt, replies = "", 0
    for role, blocks in turns:
        if role == "assistant":
            replies += 1
        elif not of_type(blocks, "tool_result"):
            prompt, replies = "\n".join(block["text"] for block in of_type(blocks, "text")), 0
    return prompt, replies


def stream(message):
    start = {**message, "content": [], "stop_reason": None, "usage": {**message["usage"], "output_tokens": 1}}
    yield {"type": "message_start", "message": start}
    for index, block in enumerate(message["content"]):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": block["text"]}]
        elif block["type"] == "thinking":
            empty = {"thinking": "", "signature": ""}
            deltas = [
                {"type": "thinking_delta", "thinking": block["thinking"]},
                {"type": "signature_delta", "signature": SIGNATURE},
            ]
        else:
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        yield {"type": "content_block_start", "index": index, "content_block": {**block, **empty}}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": message["usage"]["output_tokens"]}}
    yield {"type": "message_stop"}
