"""OpenAI chat completions, streaming and not."""

import json
import re
import time
import uuid

from script import Rejected, next_step, sse

# Agents add user messages of their own after the human's; these do not start a new turn.
REMINDERS = re.compile(r"<system-reminder\b.*?</system-reminder>", re.S)


def serves(path):
    return path.split("?")[0].endswith("/chat/completions")


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def check(messages):
    if not messages:
        raise Rejected("messages: must not be empty")
    waiting = set()
    for index, message in enumerate(messages):
        role, calls, at = message.get("role"), message.get("tool_calls"), f"messages[{index}]"
        if role not in ("system", "developer", "user", "assistant", "tool"):
            raise Rejected(f"{at}: unknown role {role!r}")
        if calls == [] or (not calls and message.get("content") in (None, [])):
            raise Rejected(f"{at}: content is missing or tool_calls is an empty array")
        if role == "tool":
            if message.get("tool_call_id") not in waiting:
                raise Rejected(f"{at}: tool message answers no preceding tool call")
            waiting.remove(message["tool_call_id"])
        elif waiting:
            raise Rejected(f"{at}: tool calls without a tool message: {sorted(waiting)}")
        for call in calls or []:
            function = call.get("function", {})
            if not 0 < len(call.get("id") or "") <= 40:
                raise Rejected(f"{at}: tool call id must be 1 to 40 characters")
            if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", function.get("name") or ""):
                raise Rejected(f"{at}: bad function name {function.get('name')!r}")
            if not isinstance(function.get("arguments"), str):
                raise Rejected(f"{at}: function arguments must be a string")
            waiting.add(call["id"])
    if waiting:
        raise Rejected(f"tool calls without a tool message: {sorted(waiting)}")


def usage_for(messages):
    """Depends on the number of messages only, so totals can be recomputed from the request log."""
    count = len(messages)
    prompt, cached, completion = 1200 + 150 * count, 128 * count, 40 + count
    return {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": prompt + completion,
        "prompt_tokens_details": {"cached_tokens": cached},
        "completion_tokens_details": {"reasoning_tokens": 0},
    }


def answer(path, body):
    messages = body.get("messages") or []
    check(messages)
    prompts = [i for i, m in enumerate(messages) if m["role"] == "user" and REMINDERS.sub("", text_of(m)).strip()]
    start = prompts[-1] if prompts else 0
    step = next_step(text_of(messages[start]), sum(m["role"] == "tool" for m in messages[start:]))

    message = {"role": "assistant", "content": step.get("say")}
    usage = usage_for(messages)
    if "think" in step:
        message["reasoning_content"] = step["think"]
        usage["completion_tokens_details"]["reasoning_tokens"] = 16
    if "tool" in step and body.get("tools"):
        function = {"name": step["tool"], "arguments": json.dumps(step.get("input", {}), ensure_ascii=False)}
        message["tool_calls"] = [
            {"index": 0, "id": f"call_{uuid.uuid4().hex[:24]}", "type": "function", "function": function}
        ]
    elif not message["content"]:
        message["content"] = "Done."
    finish = "tool_calls" if "tool_calls" in message else "stop"

    head = {"id": f"chatcmpl-{uuid.uuid4().hex[:24]}", "created": int(time.time()), "model": body.get("model")}
    if not body.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return "application/json", json.dumps(
            {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
        )
    head["object"] = "chat.completion.chunk"
    deltas = [{key: message[key]} for key in ("role", "reasoning_content", "content", "tool_calls") if message.get(key)]
    chunks = [{**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    chunks.append({**head, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage})
    return "text/event-stream", sse((None, chunk) for chunk in chunks) + "data: [DONE]\n\n"
