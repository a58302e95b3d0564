use std::fs;

use serde_json::json;

use crate::fixtures::{Codex, thread, time};
use crate::home::{Home, calls, column, prompts, tokens};

#[test]
fn nothing_that_is_written_twice_is_read_twice() {
    let home = Home::new();
    let rules = json!({"role": "user", "content": [{"type": "input_text", "text": "# AGENTS.md instructions"}]});
    let session = Codex::new(1, json!({})).item("message", rules).line("turn_context", json!({"model": "gpt-5.5"}));
    session.prompt("# Context\n## My request for Codex:\n<b> is bold").reply("Yes").write(&home);
    let shown = home.show(&thread(1));
    assert_eq!(column(&shown["turns"], "content"), ["<b> is bold", "Yes"]);
    assert_eq!((tokens(&shown), &shown["models"]), ([60, 7, 40, 0], &json!(["gpt-5.5"])));
}

#[test]
fn failure_is_read_from_the_head_of_an_output_only() {
    let home = Home::new();
    let session = Codex::new(1, json!({})).prompt("Run").call(
        "a",
        "exec_command",
        json!({"cmd": "x"}),
        "Process exited with code 2\nOutput:\n",
    );
    let session = session.call("b", "shell_command", json!({"command": "x"}), "Exit code: 0\nOutput:\nExit code: 1");
    session.call("c", "shell", json!({"command": ["x"]}), r#"{"output":"no","metadata":{"exit_code":1}}"#).write(&home);
    let shown = home.show(&thread(1));
    assert_eq!(calls(&shown).iter().map(|call| &call["failed"]).collect::<Vec<_>>(), [true, false, true]);
    assert_eq!(calls(&shown)[2]["output"], "no");
}

#[test]
fn a_script_is_one_call_with_steps() {
    let home = Home::new();
    let command = json!({"type": "CommandExecution", "id": "exec-1", "command": ["sh", "-c", "make"], "aggregated_output": "quokka", "exit_code": 2});
    let change = json!({"type": "FileChange", "id": "exec-2", "changes": {"/work/shop/a.py": {"type": "add", "content": "x\n"}}});
    let session = Codex::new(1, json!({}))
        .prompt("Go")
        .item("custom_tool_call", json!({"name": "exec", "call_id": "s", "input": "await run()"}));
    let session =
        session.event("item_completed", json!({"item": command})).event("item_completed", json!({"item": change}));
    session
        .item("custom_tool_call_output", json!({"call_id": "s", "output": [{"text": "Script completed"}]}))
        .write(&home);
    let shown = home.show(&thread(1));
    assert_eq!(
        (&shown["tool_call_count"], column(&calls(&shown)[0]["steps"], "universal")),
        (&json!(1), vec!["shell.exec".to_owned(), "file.edit".to_owned()])
    );
    assert_eq!(
        (&calls(&shown)[0]["steps"][0]["failed"], &shown["files"]),
        (&json!(true), &json!([{"path": "/work/shop/a.py", "changed": true}]))
    );
    assert_eq!(
        home.json(&["session", "search", "quokka"])[0]["hits"],
        json!([{"in": "output", "turn": 1, "snippet": "quokka"}])
    );
}

#[test]
fn a_fork_by_reference_follows_its_base_even_if_that_comes_later() {
    let home = Home::new();
    let parent = Codex::new(1, json!({})).prompt("Shared").reply("Ok");
    let base = json!({"forked_from_id": thread(1), "history_base": {"thread_id": thread(1), "end_ordinal_exclusive": parent.ordinal}});
    Codex::new(2, base).prompt("Own").reply("Ok").write(&home);
    assert_eq!(home.show(&thread(2))["prompt_count"], 1);
    parent.prompt("After the fork").reply("Ok").write(&home);
    let fork = home.show(&thread(2));
    assert_eq!(
        (prompts(&fork), &fork["prompt_count"], tokens(&fork)),
        (vec!["Shared", "Own"], &json!(2), [60, 7, 40, 0])
    );
}

#[test]
fn a_rewind_into_a_second_file_is_one_session() {
    let home = Home::new();
    let first = Codex::new(1, json!({})).prompt("Kept").reply("Ok");
    let base = json!({"timestamp": time(3, 0), "history_base": {"thread_id": thread(1), "end_ordinal_exclusive": first.ordinal}});
    first.prompt("Regretted").reply("Ok").write(&home);
    Codex { id: format!("{}_{}", thread(1), thread(5)), ..Codex::new(1, base).prompt("Instead").reply("Ok") }
        .write(&home);
    let shown = home.show(&thread(1));
    assert_eq!(
        (home.listed(&[]).len(), prompts(&shown), tokens(&shown)),
        (1, vec!["Kept", "Instead"], [180, 21, 120, 0])
    );
}

#[test]
fn a_fork_by_copy_pays_for_its_own_turns_with_or_without_turn_ids() {
    for turn_ids in [true, false] {
        let home = Home::new();
        let start = |session: Codex, number| {
            if turn_ids { session.event("task_started", json!({"turn_id": thread(number)})) } else { session }
        };
        let parent = start(Codex::new(1, json!({})), 2)
            .prompt("Shared")
            .reply("Ok")
            .prompt("Undone")
            .event("thread_rolled_back", json!({"num_turns": 1}));
        parent.write(&home);
        let mut fork = Codex::new(3, json!({"forked_from_id": thread(1)}));
        fork.lines.extend(parent.lines);
        fork.ordinal += parent.ordinal;
        start(fork, 4).prompt("Own").reply("Ok").write(&home);
        let fork = home.show(&thread(3));
        assert_eq!(
            (prompts(&fork), tokens(&fork), &fork["parent"]["relation"]),
            (vec!["Shared", "Own"], [60, 7, 40, 0], &json!("fork"))
        );
        assert_eq!(home.found("shared"), [thread(1)]);
    }
}

#[test]
fn a_session_that_is_archived_compressed_and_renamed_stays_one() {
    let home = Home::new();
    let session = Codex::new(1, json!({})).prompt("Hello").call("a", "shell", json!({}), "tapir");
    let path = session.write(&home);
    assert_eq!(home.listed(&[]), [thread(1)]);
    home.write(
        &format!(".codex/archived_sessions/{}.zst", session.name()),
        zstd::encode_all(&*fs::read(&path).unwrap(), 1).unwrap(),
    );
    fs::remove_file(path).unwrap();
    assert_eq!((home.listed(&[]), home.found("tapir")), (vec![thread(1)], vec![thread(1)]));
    home.write_lines(
        ".codex/session_index.jsonl",
        &["First", "Second"].map(|name| json!({"id": thread(1), "thread_name": name})),
    );
    assert_eq!(column(&home.json(&["session", "list"]), "title"), ["Second"]);
}

#[test]
fn the_earliest_format_has_its_prompts_among_injected_text() {
    let home = Home::new();
    let message =
        |role, text| json!({"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]});
    let lines = [
        json!({"id": thread(1), "timestamp": time(1, 0)}),
        json!({"record_type": "state"}),
        message("user", "<environment_context><cwd>/work/old</cwd></environment_context>"),
        message("user", "What is this"),
        message("assistant", "A shop"),
    ];
    Codex { lines: lines.into(), ..Codex::new(1, json!({})) }.write(&home);
    let shown = home.show(&thread(1));
    assert_eq!(
        (prompts(&shown), &shown["project"], &shown["metadata"]),
        (vec!["What is this"], &json!("/work/old"), &json!({}))
    );
}

#[test]
fn a_review_is_one_command_and_a_subagent_belongs_to_its_parent() {
    let home = Home::new();
    let review = Codex::new(1, json!({})).event("entered_review_mode", json!({})).prompt("Canned").prompt("Canned");
    review.event("exited_review_mode", json!({})).reply("Fine").write(&home);
    Codex::new(2, json!({"source": {"subagent": "review"}, "parent_thread_id": thread(1)}))
        .prompt("Canned")
        .reply("Fine")
        .write(&home);
    let shown = home.show(&thread(1));
    assert_eq!(
        (prompts(&shown), &shown["subagent_count"], tokens(&shown)),
        (vec!["/review"], &json!(1), [120, 14, 80, 0])
    );
    assert_eq!(home.listed(&["--all"]), [thread(1)]);
}

#[test]
fn a_review_that_never_ends_hides_only_its_canned_prompt() {
    let home = Home::new();
    let review = |session: Codex| session.event("entered_review_mode", json!({}));
    let aborted = review(Codex::new(1, json!({}))).event("turn_aborted", json!({})).prompt("One");
    review(aborted).prompt("Canned").prompt("Canned").prompt("Two").prompt("Two").write(&home);
    assert_eq!(prompts(&home.show(&thread(1))), ["/review", "One", "/review", "Two", "Two"]);
}
