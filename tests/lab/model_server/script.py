"""What the stand-in model does next, whatever the API.

It replies to the newest user prompt. If the file named by the MODEL_SCRIPT environment variable
(JSON: {"text found in a prompt": [step, ...]}) has an entry for it, it plays one step per request:

    {"say": "text", "think": "optional reasoning", "tool": "NativeToolName", "input": {...}}

A step with "wait" takes that many seconds. A step with "limit" is refused, as by an account whose usage limit resets in
that many seconds. Without an entry, and once the steps run out, it says "Done."
"""

import json
import os
import time


class Rejected(Exception):
    """The real API would answer this request with HTTP 400."""


class Limited(Exception):
    """The real API would answer this request with HTTP 429."""

    def __init__(self, seconds: int) -> None:
        self.seconds = seconds
        self.resets_at = int(time.time()) + seconds


def next_step(prompt, tool_results_since_prompt):
    path = os.environ.get("MODEL_SCRIPT")
    script = json.load(open(path)) if path else {}
    steps = next((steps for needle, steps in script.items() if needle in prompt), [])
    if tool_results_since_prompt < len(steps):
        step = steps[tool_results_since_prompt]
        time.sleep(step.get("wait", 0))
        if "limit" in step:
            raise Limited(step["limit"])
        return step
    return {"say": "Done."}


def sse(events):
    """Server-sent events from (name or None, JSON value) pairs."""
    lines = (f"{f'event: {name}{chr(10)}' if name else ''}data: {json.dumps(data)}\n\n" for name, data in events)
    return "".join(lines)
