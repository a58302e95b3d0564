"""How each vendor says that an account has used up its quota, and how Codex's server reports the share used."""

import time
from types import ModuleType
from typing import Any

import anthropic_api
import gemini_api
import responses_api
from script import Limited

USED_PERCENT = 37


def codex_headers(used_percent: int, resets_at: int) -> dict[str, str]:
    return {
        "x-codex-primary-used-percent": str(used_percent),
        "x-codex-primary-window-minutes": "300",
        "x-codex-primary-reset-at": str(resets_at),
    }


def quota_headers(api: ModuleType | None) -> dict[str, str]:
    """Returns the headers of an ordinary answer."""
    return codex_headers(USED_PERCENT, int(time.time()) + 3600) if api is responses_api else {}


def refusal(api: ModuleType | None, limit: Limited) -> tuple[dict[str, Any], dict[str, str]]:
    """Returns the body and the headers of an answer with the status 429."""
    error: dict[str, Any]
    if api is anthropic_api:
        error = {"type": "rate_limit_error", "message": "This request would exceed your account's rate limit."}
        headers = {
            "anthropic-ratelimit-unified-status": "rejected",
            "anthropic-ratelimit-unified-representative-claim": "five_hour",
            "anthropic-ratelimit-unified-reset": str(limit.resets_at),
            "retry-after": str(limit.seconds),
            "x-should-retry": "false",
        }
        return {"type": "error", "error": error}, headers
    if api is responses_api:
        error = {"type": "usage_limit_reached", "plan_type": "plus", "resets_at": limit.resets_at}
        return {"error": error}, codex_headers(100, limit.resets_at)
    if api is gemini_api:
        details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{limit.seconds}s"}]
        message = f"You exceeded your current quota. Please retry in {limit.seconds}s."
        return {"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": message, "details": details}}, {}
    error = {"type": "insufficient_quota", "code": "insufficient_quota", "message": "You exceeded your current quota."}
    return {"error": error}, {"retry-after": str(limit.seconds)}
