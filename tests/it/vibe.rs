use serde_json::{Value, json};

use crate::archive::assert_outlives;
use crate::fixtures::{Claude, chat_call, merged, time};
use crate::home::{Home, calls, column, failures, prompts, tokens};
use crate::properties::assert_survives_damage;

const ROOT: &str = ".vibe/logs/session";

fn message(id: &str, role: &str, text: &str) -> Value {
    json!({"id": id, "type": "message", "role": role, "content": [{"type": "text", "text": text}], "createdAt": 4_000_000_000_000_u64})
}

fn envelope(input: u64) -> Value {
    json!({"session": {"tokenUsage": {"inputTokens": input, "cachedInputTokens": 30, "outputTokens": 5}}})
}

fn write_unified(home: &Home, id: &str, runtime: Value, entries: &[Value], journal: &[Value]) {
    let write = |name: &str, content: Value| home.write(&format!("{ROOT}/unified/{id}/{name}"), content.to_string());
    write("CURRENT", json!({"generation": "2"}));
    let manifest =
        json!({"projection_state": {"chunks": ["live"]}, "recovery_journal_segment": {"path": "journal/3.jsonl"}});
    write("generations/2/manifest.json", manifest);
    write("generations/2/projection-state.json", json!({"snapshot": envelope(100)}));
    write("generations/2/runtime-state.json", runtime);
    write("chunks/live.json", entries.into());
    write("chunks/stale.json", json!([message("old", "user", "Stale")]));
    home.write_lines(&format!("{ROOT}/unified/{id}/journal/3.jsonl"), journal);
}

#[test]
fn a_turn_that_is_only_in_the_journal_is_read() {
    let home = Home::new();
    let detail = json!({"toolName": "file_system.bash", "input": {"command": "make"}});
    let effect = |state| json!({"id": "e", "type": "effect", "detail": detail, "state": state});
    let ended = json!({"status": "completed", "output": {"structured_content": {"returncode": 2, "stdout": "", "stderr": "No rule"}}});
    let delta = json!([
        {"op": "append_entry", "entry": message("2", "user", "Two")},
        {"op": "append_entry", "entry": effect(json!({"status": "running"}))},
        {"op": "append_entry", "entry": message("3", "user", "Withdrawn")},
        {"op": "replace_entry", "id": "e", "entry": effect(ended)},
        {"op": "remove_entry", "id": "3"},
        {"op": "set_envelope", "state": envelope(200)},
    ]);
    let first = [message("1", "user", "One")];
    write_unified(&home, "a", json!({}), &first, &[]);
    assert_eq!(prompts(&home.show("a")), ["One"]);
    home.write_lines(
        &format!("{ROOT}/unified/a/journal/3.jsonl"),
        &[json!({"type": "projection_delta", "payload": {"delta": delta}})],
    );
    let session = home.show("a");
    assert_eq!(
        (prompts(&session), tokens(&session), failures(&session)),
        (vec!["One", "Two"], [170, 5, 30, 0], vec![true])
    );
    assert_eq!(calls(&session)[0]["output"], "No rule");
    assert_survives_damage(&home);
    assert_outlives(&home, ".vibe");
}

#[test]
fn a_session_whose_pinned_plugins_are_gone_goes_on_as_a_copy() {
    let home = Home::new();
    home.install_echo("vibe");
    let runtime = json!({"plugin_lock": {"snapshot_digest": "600c"}});
    write_unified(&home, "a", runtime, &[message("1", "user", "One")], &[]);
    home.write(&format!("{ROOT}/plugins/blobs/60/600c"), "{}");
    home.text(&["setup", "--yes"]);
    let resumed = || home.json(&["resume", "a", "--dir", ".", "--no-launch"])["native_id"].clone();
    assert_eq!(resumed(), "a");
    std::fs::remove_dir_all(home.path.join(ROOT)).unwrap();
    assert_ne!(resumed(), "a");
    assert_eq!(home.show("a")["archived"], true);
}

#[test]
fn a_parent_means_a_fork_or_a_subagent() {
    let home = Home::new();
    let child = |kind: &str| json!({"identity": {"kind": kind, "parent_session_id": "a"}});
    write_unified(&home, "a", json!({}), &[message("1", "user", "One")], &[]);
    write_unified(&home, "b", child("fork"), &[message("imported-1", "user", "One"), message("2", "user", "Two")], &[]);
    write_unified(&home, "child-1", child("subagent"), &[message("1", "user", "Task")], &[]);
    let session = home.show("a");
    let fork = home.show("b");
    assert_eq!((home.listed(&[]).len(), tokens(&session), tokens(&fork)), (2, [140, 10, 60, 0], [70, 5, 30, 0]));
    assert_eq!((&fork["parent"]["relation"], &fork["turns"][0]["inherited"]), (&json!("fork"), &json!(true)));
}

#[test]
fn both_older_layouts_are_read_with_their_edits() {
    let home = Home::new();
    let edit = json!({"file_path": "a.py", "content": "<<<<<<< SEARCH\nold line\n=======\nnew line\n>>>>>>> REPLACE"});
    let messages = [
        json!({"role": "user", "content": "Edit"}),
        json!({"role": "user", "content": "A reminder", "injected": true}),
        chat_call("c", "search_replace", edit),
        json!({"role": "tool", "tool_call_id": "c", "content": "<tool_error>No</tool_error>"}),
    ];
    let config = json!({"active_model": "small", "models": [{"name": "devstral", "alias": "small"}]});
    let meta = |id: &str| json!({"session_id": id, "start_time": time(1, 0), "config": config});
    home.write(&format!("{ROOT}/session_1_two/meta.json"), meta("two").to_string());
    home.write_lines(&format!("{ROOT}/session_1_two/messages.jsonl"), &messages);
    home.write(
        &format!("{ROOT}/session_1_one.json"),
        json!({"metadata": meta("one"), "messages": messages}).to_string(),
    );
    for id in ["one", "two"] {
        let session = home.show(id);
        assert_eq!(
            (prompts(&session), failures(&session), &session["models"]),
            (vec!["Edit"], vec![true], &json!(["devstral"]))
        );
        assert!(home.text(&["session", "show", id, "--format", "md"]).contains("+new line"));
    }
    assert_survives_damage(&home);
    assert_outlives(&home, ".vibe");
}

#[test]
fn a_handoff_stays_one_session_when_vibe_gives_it_a_new_id() {
    let home = Home::new();
    home.install_echo("vibe");
    Claude::new("a").within(&home.folder("shop")).prompt("One").bash("ls", "cart.py").write(&home);
    let plan = home.json(&["resume", "a", "--cli", "vibe", "--no-launch"]);
    let written = plan["native_id"].as_str().unwrap();
    let source = json!({"import_provenance": {"source": {"backend": "legacy", "session_id": written}}});
    let entries =
        [message("imported-1", "user", "One"), message("imported-4", "user", "The note"), message("5", "user", "Two")];
    write_unified(&home, "new", merged(source, json!({"identity": {"kind": "root"}})), &entries, &[]);
    let session = home.show(written);
    assert_eq!((&session["native_id"], prompts(&session)), (&json!("new"), vec!["One", "Two"]));
    assert_eq!(calls(&session)[0]["output"], "cart.py");
    assert_eq!(column(&home.json(&["session", "lineage", "a"])["segments"], "native_id"), ["a", "new"]);
}

#[test]
fn an_imported_session_keeps_its_tokens_and_is_no_fork_of_itself() {
    let home = Home::new();
    let meta = json!({"session_id": "00000000-old", "start_time": time(1, 0), "stats": {"session_prompt_tokens": 10}});
    home.write(&format!("{ROOT}/session_1_00000000/meta.json"), meta.to_string());
    let typed = ["One", "Undone"].map(|text| json!({"role": "user", "content": text, "message_id": text}));
    home.write_lines(&format!("{ROOT}/session_1_00000000/messages.jsonl"), &typed);
    let source = json!({"import_provenance": {"source": {"backend": "legacy", "session_id": "00000000-old"}}});
    let rewind = json!({"id": "r", "type": "checkpoint", "kind": "rewind"});
    let id = "ffffffff-ffff-ffff-ffff-ffffffffffff";
    write_unified(&home, id, source, &[message("imported-1", "user", "One"), rewind, message("2", "user", "Two")], &[]);
    let session = home.show(id);
    assert_eq!((home.listed(&[]).len(), session.get("parent")), (1, None));
    assert_eq!((prompts(&session), tokens(&session)), (vec!["One", "Two"], [80, 5, 30, 0]));
    assert_survives_damage(&home);
    assert_outlives(&home, ".vibe");
}
