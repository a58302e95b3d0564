"""Gemini generateContent, streamGenerateContent and countTokens.

A step may carry "also": [{"tool", "input"}, ...] for calls made in parallel with its own.
"""

import base64
import json
import re

from script import Rejected, next_step, sse

ROUTE = re.compile(r"/models/([^/:]+):(generateContent|streamGenerateContent|countTokens)")
SIGNATURE = base64.b64encode(b"stand-in thought signature").decode()
# The only signatures accepted: our own, and the two that Google documents for foreign history.
ACCEPTED = (SIGNATURE, "skip_thought_signature_validator", "context_engineering_is_the_way_to_go")
DATA = ("text", "inlineData", "fileData", "functionCall", "functionResponse", "executableCode", "codeExecutionResult")


def serves(path):
    return bool(ROUTE.search(path))


def having(content, key):
    return [part for part in content.get("parts") or [] if part.get(key)]


def check(model, contents, start):
    if not contents or contents[-1].get("role") == "model":
        raise Rejected("contents must end with a user turn")
    waiting = 0
    for index, content in enumerate(contents):
        at, parts = f"contents[{index}]", content.get("parts")
        if content.get("role", "user") not in ("user", "model"):
            raise Rejected(f"{at}: role must be user or model")
        if not parts or not all(any(part.get(key) for key in (*DATA, "thoughtSignature")) for part in parts):
            raise Rejected(f"{at}: no parts, or a part without data")
        calls, responses = having(content, "functionCall"), having(content, "functionResponse")
        if len(responses) != waiting:
            raise Rejected(f"{at}: {len(responses)} function responses after {waiting} function calls")
        if calls and (index == 0 or contents[index - 1].get("role") == "model"):
            raise Rejected(f"{at}: a function call turn must come right after a user turn")
        for item in [part["functionCall"] for part in calls] + [part["functionResponse"] for part in responses]:
            if not item.get("name") or not isinstance(item.get("args", item.get("response", {})), dict):
                raise Rejected(f"{at}: a function part needs a name, and an object as args or response")
        if any(part["thoughtSignature"] not in ACCEPTED for part in having(content, "thoughtSignature")):
            raise Rejected(f"{at}: corrupted thought signature")
        if calls and index > start and model.startswith("gemini-3") and not calls[0].get("thoughtSignature"):
            raise Rejected(f"{at}: function call in the current turn has no thought signature")
        waiting = len(calls)


def usage_for(contents, step):
    """Depends on the number of contents and on whether the step thinks, so totals can be recomputed."""
    count = len(contents)
    prompt, output, thoughts = 1200 + 150 * count, 40 + count, 16 if "think" in step else 0
    return {
        "promptTokenCount": prompt,
        "cachedContentTokenCount": 128 * count,
        "candidatesTokenCount": output,
        "thoughtsTokenCount": thoughts,
        "totalTokenCount": prompt + output + thoughts,
    }


def example(schema):
    """The dullest value that fits a response schema, for the CLI's own side requests (routing and so on)."""
    kind = str(schema.get("type")).lower()
    if kind == "object":
        return {key: example(value) for key, value in schema.get("properties", {}).items()}
    return schema["enum"][0] if "enum" in schema else {"string": "", "array": [], "boolean": False}.get(kind, 1)


def answer(path, body):
    model, method = ROUTE.search(path).groups()
    contents = body.get("contents") or []
    if method == "countTokens":
        return "application/json", json.dumps({"totalTokens": len(json.dumps(contents)) // 4})
    start = max((i for i, c in enumerate(contents) if c.get("role") != "model" and having(c, "text")), default=0)
    check(model, contents, start)
    if any(tool == {"functionDeclarations": []} for tool in body.get("tools") or []):
        raise Rejected("tools: an entry declares no tool")
    prompt = "\n".join(part["text"] for part in having(contents[start], "text"))
    step = next_step(prompt, sum(bool(having(c, "functionResponse")) for c in contents[start + 1 :]))
    if schema := body.get("generationConfig", {}).get("responseJsonSchema"):
        step = {"say": json.dumps(example(schema))}

    calls = [step, *step.get("also", [])] if "tool" in step and body.get("tools") else []
    parts = [{"text": step["think"], "thought": True}] if "think" in step else []
    if step.get("say") or not calls:
        parts.append({"text": step.get("say") or "Done."})
    parts += [{"functionCall": {"name": call["tool"], "args": call.get("input", {})}} for call in calls]
    parts[-max(len(calls), 1)]["thoughtSignature"] = SIGNATURE

    def chunk(parts, last):
        candidate = {"index": 0, "content": {"role": "model", "parts": parts}}
        if not last:
            return {"candidates": [candidate], "modelVersion": model}
        return {
            "candidates": [{**candidate, "finishReason": "STOP"}],
            "modelVersion": model,
            "usageMetadata": usage_for(contents, step),
        }

    if method == "generateContent":
        return "application/json", json.dumps(chunk(parts, True))
    return "text/event-stream", sse((None, chunk([part], part is parts[-1])) for part in parts)
