#!/usr/bin/env python3
"""Writes assets/prices.toml from LiteLLM's published price list.

    scripts/make_prices.py                     # downloads the current list
    scripts/make_prices.py LIST.json           # reads a copy of it
    scripts/make_prices.py litellm-*.whl       # reads the copy in the package: pip download --no-deps litellm
"""

import argparse
import datetime
import json
import re
import urllib.request
import zipfile
from pathlib import Path
from typing import Any

URL = "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json"
PATH_IN_WHEEL = "litellm/model_prices_and_context_window_backup.json"
TARGET = Path(__file__).resolve().parent.parent / "assets" / "prices.toml"

# The models that coding agents use, by the LiteLLM provider that makes them. Resellers' prices are left out.
FAMILIES = {
    "anthropic": r"claude-",
    "openai": r"gpt-(4o|4\.1|[5-9])|o[1-9]|codex-",
    "gemini": r"gemini-([2-9]|pro|flash)",
    "moonshot": r"kimi-",
    "dashscope": r"qwen",
    "mistral": r"(codestral|devstral|magistral|mistral)-",
    "deepseek": r"deepseek-",
    "zai": r"glm-",
    "xai": r"grok-(code|build|[0-9.]+$)",
    "minimax": r"minimax-m",
}
NOT_FOR_CODE = re.compile(r"audio|tts|search|image|vision|omni|computer-use|-vl-|-chat-latest|healthcare|-law|rosalind")
DATE = re.compile(r"-20\d\d-?\d\d-?\d\d$")

# Models that have no price under their maker's name, mostly retired ones, each with a cloud's or a gateway's entry.
RETIRED = {
    "claude-opus-4-1": "anthropic.claude-opus-4-1-20250805-v1:0",
    "claude-opus-4": "anthropic.claude-opus-4-20250514-v1:0",
    "claude-sonnet-4": "anthropic.claude-sonnet-4-20250514-v1:0",
    "claude-3-7-sonnet": "anthropic.claude-3-7-sonnet-20250219-v1:0",
    "claude-3-5-sonnet": "anthropic.claude-3-5-sonnet-20241022-v2:0",
    "claude-3-5-haiku": "anthropic.claude-3-5-haiku-20241022-v1:0",
    "codex-mini": "azure/codex-mini",
    "gpt-5.3-codex-spark": "opencode/gpt-5.3-codex-spark",
    "gemini-3-pro-preview": "vertex_ai/gemini-3-pro-preview",
    "gemini-2.0-flash": "vertex_ai/gemini-2.0-flash",
    "kimi-k2": "novita/moonshotai/kimi-k2-0905",
    "kimi-k2-0905": "novita/moonshotai/kimi-k2-0905",
    "kimi-k2-instruct-0905": "novita/moonshotai/kimi-k2-0905",
    "kimi-k2-thinking": "moonshot.kimi-k2-thinking",
    "qwen3-coder-480b-a35b": "qwen.qwen3-coder-480b-a35b-v1:0",
    "qwen3-coder-30b-a3b": "qwen.qwen3-coder-30b-a3b-v1:0",
    "qwen3-coder-next": "qwen.qwen3-coder-next",
    "devstral-2": "mistral.devstral-2-123b",
}
# The list lacks these factors for fast mode. Each comment names the source.
FAST_FACTORS = {
    "claude-opus-4-6": 6,  # Anthropic's page on fast mode, and OpenRouter's claude-opus-4.6-fast
    "claude-opus-4-7": 6,  # OpenRouter's claude-opus-4.7-fast
    "claude-opus-4-8": 2,  # The list's github_copilot/claude-opus-4.8-fast
    "claude-opus-5-6": 2,  # The cost that Claude Code 2.1.358 reports
}

# Our name for each rate, and LiteLLM's.
RATES = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cache_read": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
    "cache_write_1h": "cache_creation_input_token_cost_above_1hr",
}
# Our name for each service tier, and the suffix of its rates.
TIERS = {"fast": "priority", "ultrafast": "ultrafast", "flex": "flex"}
# These have to be the same as `Charge::SIZES`.
SIZES = (32_000, 100_000, 128_000, 200_000, 256_000, 272_000)

Entry = dict[str, Any]


def load(source: Path | None) -> dict[str, Entry]:
    if source is None:
        with urllib.request.urlopen(URL, timeout=60) as response:
            return json.load(response)
    if source.suffix == ".whl":
        with zipfile.ZipFile(source) as wheel:
            return json.loads(wheel.read(PATH_IN_WHEEL))
    return json.loads(source.read_bytes())


def base_rates(entry: Entry) -> Entry:
    """Returns the rates of a small request. Some models have them only as the first of several ranges."""
    return entry["tiered_pricing"][0] if "tiered_pricing" in entry else entry


def select(listed: dict[str, Entry]) -> dict[str, Entry]:
    """Returns the entries to keep, by the model's name without its provider and its date."""
    models: dict[str, Entry] = {}
    for provider, family in FAMILIES.items():
        # An undated name sorts before its dated ones, and so wins.
        for key in sorted(listed, key=lambda key: key.rsplit("/")[-1]):
            entry = listed[key]
            name = DATE.sub("", key.rsplit("/")[-1].lower())
            is_text_model = entry.get("mode") in ("chat", "responses") and not NOT_FOR_CODE.search(name)
            is_wanted = entry.get("litellm_provider") == provider and re.match(family, name) and is_text_model
            if is_wanted and base_rates(entry).get(RATES["input"]):
                models.setdefault(name, entry)
    for name, key in RETIRED.items():
        if key not in listed:
            raise SystemExit(f"The list no longer has {key}. Find another entry for {name} in RETIRED.")
        models.setdefault(name, listed[key])
    return models


def surcharges(entry: Entry) -> list[Entry]:
    """Returns the factors for large requests, from the smallest size up."""
    base = base_rates(entry)
    ranges = {int(rates["range"][0]): rates for rates in entry.get("tiered_pricing", [])}
    found = []
    for size in SIZES:
        rates = ranges.get(size, entry)
        suffix = "" if size in ranges else f"_above_{size // 1000}k_tokens"
        if rates.get(RATES["input"] + suffix) and rates.get(RATES["output"] + suffix):
            factors = {side: rates[RATES[side] + suffix] / base[RATES[side]] for side in ("input", "output")}
            found.append({"above": size, **factors})
    return found


def price(name: str, entry: Entry) -> Entry:
    base = base_rates(entry)
    fields: Entry = {ours: base[theirs] * 1e6 for ours, theirs in RATES.items() if base.get(theirs)}
    if name.startswith("claude-"):
        # Anthropic charges twice the input rate for every model, but the clouds' entries leave that out.
        fields.setdefault("cache_write_1h", 2 * fields["input"])
    for ours, suffix in TIERS.items():
        if rate := entry.get(f"{RATES['input']}_{suffix}"):
            fields[ours] = rate / base[RATES["input"]]
    factors = entry.get("provider_specific_entry", {})
    if fast := factors.get("fast", FAST_FACTORS.get(name)):
        fields["fast"] = fast
    if "us" in factors:
        fields["us_only"] = factors["us"]
    match surcharges(entry):
        case [large]:
            fields["large"] = large
        case [_, _, *_] as steps:
            fields["steps"] = steps
    return fields


def to_toml(value: Entry | list[Entry] | float) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {to_toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(to_toml(item) for item in value) + "]"
    return f"{value:.8g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source", nargs="?", type=Path, help="a copy of the list, or a wheel of litellm")
    models = select(load(parser.parse_args().source))
    lines = [
        f"# API list prices in US dollars per million tokens, as of {datetime.date.today():%B %Y}.",
        "# scripts/make_prices.py generates this file from LiteLLM's price list (MIT license). Do not edit it.",
        "",
        *(f'"{name}" = {to_toml(price(name, entry))}' for name, entry in sorted(models.items())),
    ]
    TARGET.write_text("\n".join(lines) + "\n")
    print(f"Wrote {len(models)} models to {TARGET}.")


if __name__ == "__main__":
    main()
