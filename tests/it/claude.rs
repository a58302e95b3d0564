use serde_json::json;

use crate::fixtures::Claude;
use crate::home::{Home, calls, column, prompts, tokens};

#[test]
fn a_reply_over_several_rows_is_one_turn_with_its_final_usage() {
    let home = Home::new();
    let call = json!({"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "ls"}});
    let session = Claude::new("a").prompt("Look").block("m", json!({"type": "thinking", "thinking": "Hm"}), 1);
    let session = session.block("m", json!({"type": "text", "text": "Looking."}), 1).block("m", call, 40);
    session
        .prompt(json!([{"type": "tool_result", "tool_use_id": "t", "content": "Exit code 2", "is_error": true}]))
        .write(&home);
    let shown = home.show("a");
    assert_eq!((tokens(&shown), &shown["turn_count"]), ([10, 40, 0, 0], &json!(2)));
    assert_eq!((&shown["turns"][1]["reasoning"], &shown["turns"][1]["content"]), (&json!("Hm"), &json!("Looking.")));
    let expected = json!({"name": "Bash", "universal": "shell.exec", "category": "exec", "input": {"command": "ls"}, "output": "Exit code 2", "failed": true});
    assert_eq!(calls(&shown), [&expected]);
}

#[test]
fn only_what_the_user_typed_is_a_prompt_or_a_title() {
    let home = Home::new();
    let queued = json!({"type": "queued_command", "commandMode": "prompt", "prompt": "Typed meanwhile"});
    Claude::new("a")
        .prompt("Injected rules")
        .with(json!({"isMeta": true}))
        .prompt("<command-name>/clear</command-name>")
        .prompt(json!([{"type": "text", "text": "<ide_opened_file>x</ide_opened_file>"}, {"type": "text", "text": "Fix it"}]))
        .prompt("<bash-input>ls</bash-input>")
        .prompt("<bash-stdout>a.rs</bash-stdout><bash-stderr></bash-stderr>")
        .row(json!({"attachment": queued, "type": "attachment"}))
        .prompt("[Request interrupted by user]")
        .prompt("<command-message>x</command-message><command-name>/explain</command-name><command-args>a.rs</command-args>")
        .row(json!({"type": "system", "subtype": "compact_boundary"}))
        .prompt("What happened")
        .with(json!({"isCompactSummary": true, "cwd": "/work/shop/docs"}))
        .record(json!({"type": "summary", "summary": "Of another file", "leafUuid": "elsewhere"}))
        .write(&home);
    let shown = home.show("a");
    assert_eq!(prompts(&shown), ["Fix it", "Typed meanwhile", "/explain a.rs"]);
    assert_eq!(
        column(&shown["turns"], "subtype"),
        ["notice", "", "shell", "", "notice", "slash-command", "compaction"]
    );
    assert_eq!(
        (&shown["title"], &shown["project"], &shown["turns"][5]["skills"]),
        (&json!("Typed meanwhile"), &json!("/work/shop"), &json!(["explain"]))
    );
}

#[test]
fn the_users_own_name_for_a_session_wins() {
    let home = Home::new();
    Claude::new("a")
        .prompt("Fix it")
        .titled("Mine")
        .record(json!({"type": "ai-title", "aiTitle": "Generated"}))
        .write(&home);
    assert_eq!(home.show("a")["title"], "Mine");
}

#[test]
fn a_rewound_turn_is_set_aside_but_found_and_paid_for() {
    let home = Home::new();
    let session = Claude::new("a").prompt("One").reply("Ok").prompt("Regretted").bash("ls", "abandoned");
    session.prompt("Two").with(json!({"parentUuid": "a-1"})).reply("Ok").write(&home);
    let shown = home.show("a");
    assert_eq!((prompts(&shown), tokens(&shown)), (vec!["One", "Two"], [30, 15, 0, 0]));
    assert_eq!([home.found("abandoned"), home.found("regretted")], [["a"], ["a"]]);
}

#[test]
fn repeated_rows_are_dropped_and_orphans_are_kept() {
    let home = Home::new();
    let mut session = Claude::new("a").prompt("One").reply("Ok");
    session.rows.extend(session.rows.clone());
    session.prompt("Two").with(json!({"parentUuid": "never written"})).write(&home);
    assert_eq!(column(&home.show("a")["turns"], "content"), ["One", "Ok", "Two"]);
}

#[test]
fn an_unmarked_fork_is_charged_and_found_once_in_any_order_of_reading() {
    for fork_first in [true, false] {
        let home = Home::new();
        let parent = Claude::new("parent").prompt("Audit the walrus").bash("ls", "narwhal").reply("Done");
        let fork = parent.copied_as("fork").on(2).prompt("Try penguins").reply("Tried");
        for session in if fork_first { [&fork, &parent] } else { [&parent, &fork] } {
            session.write(&home);
            home.text(&["index"]);
        }
        let parent = home.show("parent");
        let fork = home.show("fork");
        assert_eq!(fork["parent"], json!({"id": parent["id"], "relation": "fork"}));
        assert_eq!((tokens(&parent), tokens(&fork)), ([20, 10, 0, 0], [10, 5, 0, 0]));
        assert_eq!((&fork["turns"][2]["inherited"], &fork["turns"][3]["inherited"]), (&json!(true), &json!(null)));
        assert_eq!(
            [home.found("walrus"), home.found("narwhal"), home.found("walrus penguins")],
            [["parent"], ["parent"], ["fork"]]
        );
        std::fs::remove_file(home.path.join(".claude/projects/p/parent.jsonl")).unwrap();
        assert_eq!((home.found("narwhal"), tokens(&home.show("fork"))), (vec!["fork".to_owned()], [30, 15, 0, 0]));
    }
}

#[test]
fn subagents_are_counted_searched_and_never_listed() {
    let home = Home::new();
    let spawn = |session: Claude, agent: &str| {
        session.call("Agent", json!({"prompt": "Go"}), "ok").with(json!({"toolUseResult": {"agentId": agent}}))
    };
    spawn(spawn(Claude::new("a").prompt("Delegate"), "one"), "lost").write(&home);
    spawn(Claude::new("a").prompt("Go"), "two").write_subagent(&home, "agent-one");
    Claude::new("a").prompt("Deeper").bash("ls", "axolotl").write_subagent(&home, "workflows/w/agent-two");
    let shown = home.show("a");
    assert_eq!(
        (home.listed(&["--all"]), &shown["subagent_count"], tokens(&shown)),
        (vec!["a".to_owned()], &json!(3), [40, 20, 0, 0])
    );
    let child = home.show(calls(&shown)[0]["subagent_id"].as_str().unwrap());
    let grandchild = home.show(calls(&child)[0]["subagent_id"].as_str().unwrap());
    assert_eq!(grandchild["parent"], json!({"id": child["id"], "relation": "subagent"}));
    let found = &home.json(&["session", "search", "axolotl"])[0];
    assert_eq!((&found["native_id"], &found["hits"][0]["subagent_id"]), (&json!("a"), &grandchild["id"]));
}

#[test]
fn an_inline_subagent_is_a_session_of_its_own() {
    let home = Home::new();
    let call = json!({"type": "tool_use", "id": "t", "name": "Task", "input": {"prompt": "Count"}});
    let session = Claude::new("a").prompt("Delegate").block("m", call, 5);
    let session = session
        .prompt("Count")
        .with(json!({"isSidechain": true, "parentUuid": null}))
        .reply("Three")
        .with(json!({"isSidechain": true}));
    session.prompt(json!([{"type": "tool_result", "tool_use_id": "t", "content": "Three"}])).write(&home);
    let shown = home.show("a");
    assert_eq!((prompts(&shown), &shown["subagent_count"]), (vec!["Delegate"], &json!(1)));
    assert_eq!(
        column(&home.show(calls(&shown)[0]["subagent_id"].as_str().unwrap())["turns"], "content"),
        ["Count", "Three"]
    );
}

#[test]
fn output_in_a_side_file_is_read_from_there_and_from_nowhere_else() {
    let home = Home::new();
    let moved = |path: &str| format!("<persisted-output>\nSaved to: {path}\n\nPreview: start\n</persisted-output>");
    home.write(".claude/projects/p/a/tool-results/big.txt", "start and then capybara");
    home.write(".claude/projects/p/private.txt", "not for showing");
    let session = Claude::new("a").prompt("Run").bash("x", &moved("/old/home/a/tool-results/big.txt"));
    session.bash("y", &moved("/old/a/tool-results/../../private.txt")).write(&home);
    let shown = home.show("a");
    assert_eq!(calls(&shown)[0]["output"], "start and then capybara");
    assert!(!shown.to_string().contains("not for showing"));
    assert_eq!(home.json(&["session", "search", "capybara"])[0]["hits"][0]["snippet"], "start and then capybara");
}

#[test]
fn only_edits_that_succeeded_change_files() {
    let home = Home::new();
    let mut session = Claude::new("a").prompt("Edit").call("Read", json!({"file_path": "/work/shop/a.rs"}), "x");
    session =
        session.call("Edit", json!({"file_path": "b.rs"}), "ok").call("Write", json!({"file_path": "c.rs"}), "denied");
    session.rows.last_mut().unwrap()["message"]["content"][0]["is_error"] = true.into();
    session.write(&home);
    assert_eq!(
        home.show("a")["files"],
        json!([{"path": "/work/shop/a.rs", "changed": false}, {"path": "/work/shop/b.rs", "changed": true}])
    );
}

#[test]
fn an_odd_usage_never_costs_the_reply() {
    let home = Home::new();
    let usages = [
        json!({"input_tokens": 10.0, "output_tokens": "10"}),
        json!({"input_tokens": -1, "output_tokens": 5, "cache_read_input_tokens": {}, "cache_creation": 3}),
        json!("none"),
        json!([[1], 2, 3, 4, 5, 6, 7]),
    ];
    let reply = |session: Claude, usage| {
        session.row(json!({"type": "assistant", "message": {"model": "m", "content": "Said", "usage": usage}}))
    };
    usages.into_iter().fold(Claude::new("a").prompt("Go"), reply).write(&home);
    let shown = home.show("a");
    assert_eq!(column(&shown["turns"], "content"), ["Go", "Said", "Said", "Said", "Said"]);
    assert_eq!(tokens(&shown), [10, 15, 0, 0]);
}
