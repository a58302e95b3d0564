//! What sessions cost.

use serde_json::{Value, json};

use crate::fixtures::{Claude, Codex, merged};
use crate::home::Home;

fn message(id: &str, model: &str, usage: Value) -> Value {
    json!({"id": id, "model": model, "content": [{"type": "text", "text": "Done."}], "usage": usage})
}

fn answered(message: Value) -> Claude {
    Claude::new("work").prompt("Fix the cart").row(json!({"type": "assistant", "message": message}))
}

fn total(home: &Home) -> Value {
    home.json(&["stats"])["total"].clone()
}

fn total_of(model: &str, usage: Value) -> Value {
    let home = Home::new();
    answered(message("m", model, usage)).write(&home);
    total(&home)
}

#[test]
fn a_model_has_its_price_under_every_providers_name() {
    for (model, usd) in [
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", 0.03),
        ("arn:aws:bedrock:us-east-1:1:inference-profile/global.anthropic.claude-opus-4-6-v1", 0.05),
        ("claude-3-5-sonnet-v2@20241022", 0.03),
        ("claude-4.5-sonnet-thinking", 0.03),
        ("claude-opus-4-1-20250805", 0.15),
        ("openai/gpt-5.1-codex-max-high", 0.0125),
        ("models/gemini-2.5-pro", 0.0125),
        ("moonshotai.kimi-k2.5", 0.006),
        ("kimi-k2-0905-preview", 0.006),
        ("moonshotai/kimi-k2-0905", 0.006),
        ("gpt-5.3-codex-spark", 0.0175),
        ("Qwen/Qwen3-Coder-Plus", 0.01),
    ] {
        assert_eq!(total_of(model, json!({"input_tokens": 10_000}))["cost_usd"], usd, "{model}");
    }
}

#[test]
fn recorded_options_and_sizes_multiply_the_rates() {
    let usage = json!({"input_tokens": 1000, "output_tokens": 1000, "cache_read_input_tokens": 10_000});
    let cost = |more| total_of("claude-opus-5-6", merged(usage.clone(), more))["cost_usd"].clone();
    assert_eq!(cost(json!({})), 0.026);
    assert_eq!(cost(json!({"speed": "fast"})), 0.052);
    assert_eq!(cost(json!({"inference_geo": "us"})), 0.0286);
    for (model, usd) in [("claude-opus-4-6", 0.21), ("claude-opus-4-7", 0.21), ("claude-opus-4-8", 0.07)] {
        assert_eq!(total_of(model, merged(usage.clone(), json!({"speed": "fast"})))["cost_usd"], usd, "{model}");
    }
    assert_eq!(total_of("qwen3-coder-plus", json!({"input_tokens": 200_000}))["cost_usd"], 0.6);
}

#[test]
fn codex_is_billed_by_the_tier_that_was_set_at_the_time() {
    let home = Home::new();
    let mut session = Codex::new(1, json!({})).line("turn_context", json!({"model": "gpt-5.5"}));
    for (tier, usd) in [(json!("priority"), 1.25), (Value::Null, 1.75), (json!("flex"), 2.0)] {
        let set = session.event("thread_settings_applied", json!({"thread_settings": {"service_tier": tier}}));
        session = set.prompt("Go").line("token_usage_record", json!({"usage": {"input_tokens": 100_000}}));
        session.write(&home);
        assert_eq!(total(&home)["cost_usd"], usd, "{tier}");
    }
}

#[test]
fn an_advisor_is_billed_at_its_own_rates() {
    let iterations = json!([
        {"type": "message", "input_tokens": 10_000},
        {"type": "advisor_message", "model": "claude-opus-5-6", "input_tokens": 20_000, "output_tokens": 1000},
    ]);
    let total = total_of("claude-haiku-4-5", json!({"input_tokens": 10_000, "iterations": iterations}));
    assert_eq!((&total["tokens"]["input"], &total["cost_usd"]), (&json!(30_000), &json!(0.11)));
}

#[test]
fn a_sub_agent_in_progress_rows_counts_once() {
    let home = Home::new();
    let copied = message("sub", "claude-haiku-4-5", json!({"input_tokens": 20_000}));
    let data = json!({"type": "agent_progress", "agentId": "a1", "prompt": "Look", "message": {"message": copied}});
    let progress = json!({"type": "progress", "data": data});
    let parent = answered(message("m", "claude-haiku-4-5", json!({"input_tokens": 10_000})));
    let parent = parent.row(progress.clone()).row(progress);
    parent.write(&home);
    assert_eq!(home.show("work")["metadata"]["usage.cost_usd"], 0.03);
    parent.copied_as("fork").on(2).prompt("Go on").write(&home);
    assert_eq!(total(&home)["cost_usd"], 0.03);
    answered(copied).write_subagent(&home, "agent-a1");
    assert_eq!(total(&home)["cost_usd"], 0.03);
}

#[test]
fn a_total_that_is_known_to_be_too_low_is_marked() {
    let usage = json!({"input_tokens": 10_000, "output_tokens": 1});
    let reply =
        |stop_reason| merged(message("m", "claude-haiku-4-5", usage.clone()), json!({"stop_reason": stop_reason}));
    let finished = || answered(reply(json!("end_turn")));
    let spawned =
        finished().call("Agent", json!({"prompt": "Look"}), "ok").with(json!({"toolUseResult": {"agentId": "a1"}}));
    let unpriced_tier = message("m", "claude-haiku-4-5", merged(usage.clone(), json!({"speed": "fast"})));
    for (session, is_low) in
        [(finished(), false), (answered(reply(Value::Null)), true), (spawned, true), (answered(unpriced_tier), true)]
    {
        let home = Home::new();
        session.write(&home);
        assert_eq!(total(&home)["cost_is_lower_bound"] == true, is_low);
        assert_eq!(home.show("work")["metadata"]["usage.cost_is_lower_bound"] == true, is_low);
        assert_eq!(home.text(&["stats", "--format", "table"]).contains("$0.01+"), is_low);
    }
}
