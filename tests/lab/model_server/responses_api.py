"""OpenAI Responses API (POST .../responses), streamed or not.

A script step whose "input" is a string becomes a custom_tool_call (free-form tools such as
apply_patch), any other a function_call; "tool" may be written "namespace.name".
"""

import json
import re
import uuid

from script import Rejected, next_step, sse

CALLS = ("function_call", "custom_tool_call")
OUTPUTS = ("function_call_output", "custom_tool_call_output")
ID_PREFIXES = {"message": "msg", "reasoning": "rs", "function_call": "fc", "custom_tool_call": "ctc"}
SEAL = "gAAAAAB"  # how the encrypted reasoning that this server hands out begins


def serves(path):
    return path.split("?")[0].endswith("/responses")


def answer(path, body):
    items = body.get("input", [])
    if isinstance(items, str):
        items = [{"role": "user", "content": items}]
    items = [{"type": "message", **item} for item in items]
    check(items, stored=body.get("store", True))
    at = max((n for n, item in enumerate(items) if is_prompt(item)), default=None)
    prompt, since = ("", []) if at is None else (text_of(items[at]), items[at:])
    if any(item["type"] == "compaction_trigger" for item in items):
        output = [{"type": "compaction", "id": new_id("cmp"), "encrypted_content": SEAL + uuid.uuid4().hex}]
    else:
        output = reply_items(next_step(prompt, sum(item["type"] in OUTPUTS for item in since)))
    response = {"id": new_id("resp"), "object": "response", "created_at": 0, "model": body.get("model")}
    done = {**response, "status": "completed", "output": output, "usage": usage(items)}
    if not body.get("stream"):
        return "application/json", json.dumps(done)
    events = [{"type": "response.created", "response": {**response, "status": "in_progress", "output": []}}]
    for index, item in enumerate(output):
        events += [{**event, "output_index": index} for event in item_events(item)]
    events.append({"type": "response.completed", "response": done})
    return "text/event-stream", sse((e["type"], {**e, "sequence_number": n}) for n, e in enumerate(events))


def check(items, stored):
    unanswered = set()
    for n, item in enumerate(items):
        kind, call_id = item["type"], item.get("call_id")
        if item.get("id") and not item["id"].startswith(ID_PREFIXES.get(kind, "")):
            raise Rejected(f"input[{n}].id must begin with '{ID_PREFIXES[kind]}'")
        if kind == "message":
            check_message(n, item)
        elif kind == "reasoning":
            sealed = item.get("encrypted_content")
            if item.get("content"):
                raise Rejected(f"input[{n}].content must be empty on a reasoning item")
            if sealed and not sealed.startswith(SEAL):
                raise Rejected(f"input[{n}].encrypted_content could not be verified")
            if item.get("id") and not sealed and not stored:
                raise Rejected(f"input[{n}]: item {item['id']} not found, nothing is kept when store is false")
        elif kind in CALLS:
            if not call_id or len(call_id) > 64:
                raise Rejected(f"input[{n}].call_id must have 1 to 64 characters")
            if not re.fullmatch(r"[a-zA-Z0-9_-]+", item.get("name", "")):
                raise Rejected(f"input[{n}].name must match ^[a-zA-Z0-9_-]+$")
            if not isinstance(item.get("arguments", item.get("input")), str):
                raise Rejected(f"input[{n}].arguments must be a string")
            unanswered.add(call_id)
        elif kind in OUTPUTS and call_id is not None:
            if call_id not in unanswered:
                raise Rejected(f"no tool call found for the output with call_id {call_id}")
            unanswered.remove(call_id)
    if unanswered:
        raise Rejected(f"no tool output found for call {min(unanswered)}")


def check_message(n, item):
    if item.get("role") not in ("user", "assistant", "system", "developer"):
        raise Rejected(f"input[{n}].role is not a known role")
    allowed = ("output_text", "refusal") if item["role"] == "assistant" else ("input_text", "input_image", "input_file")
    if isinstance(item["content"], list) and any(part.get("type") not in allowed for part in item["content"]):
        raise Rejected(f"input[{n}].content of a {item['role']} message takes only {', '.join(allowed)}")


def text_of(item):
    content = item["content"]
    if isinstance(content, str):
        return content
    return "\n".join(part.get("text") or part.get("encrypted_content", "") for part in content)


def is_prompt(item):
    """Agents add user messages of their own; those are nothing but <tag>...</tag> blocks."""
    if item["type"] == "agent_message":  # a task handed to a sub-agent
        return "NEW_TASK" in text_of(item)
    if item["type"] != "message" or item["role"] != "user" or text_of(item).startswith("# AGENTS.md"):
        return False
    return bool(re.sub(r"(?s)<([\w-]+)[^>]*>.*</\1>", "", text_of(item)).strip())


def reply_items(step):
    items = []
    if "think" in step:
        summary = [{"type": "summary_text", "text": step["think"]}]
        items.append({"type": "reasoning", "summary": summary, "encrypted_content": SEAL + uuid.uuid4().hex})
    if "say" in step:
        content = [{"type": "output_text", "text": step["say"], "annotations": []}]
        phase = "commentary" if "tool" in step else "final_answer"
        items.append({"type": "message", "role": "assistant", "phase": phase, "content": content})
    if "tool" in step:
        namespace, _, name = step["tool"].rpartition(".")
        call = {"call_id": new_id("call")[:29], "name": name, **({"namespace": namespace} if namespace else {})}
        given = step.get("input", {})
        if isinstance(given, str):
            items.append({"type": "custom_tool_call", "input": given, **call})
        else:
            items.append({"type": "function_call", "arguments": json.dumps(given, ensure_ascii=False), **call})
    return [{"id": new_id(ID_PREFIXES[item["type"]]), "status": "completed", **item} for item in items]


def item_events(item):
    if item["type"] == "message":
        part, where = item["content"][0], {"item_id": item["id"], "content_index": 0}
        yield {"type": "response.output_item.added", "item": {**item, "content": []}}
        yield {"type": "response.content_part.added", "part": {**part, "text": ""}, **where}
        yield {"type": "response.output_text.delta", "delta": part["text"], **where}
    else:
        yield {"type": "response.output_item.added", "item": item}
    yield {"type": "response.output_item.done", "item": item}


def usage(items):
    """Depends on the number of input items alone, so the request log is enough to total it up."""
    sent, cached = 1000 + 100 * len(items), 600 + 50 * len(items)
    return {
        "input_tokens": sent,
        "input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": 100},
        "output_tokens": 60,
        "output_tokens_details": {"reasoning_tokens": 20},
        "total_tokens": sent + 60,
    }


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"
