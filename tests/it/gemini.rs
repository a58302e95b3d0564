use everywhere::model::session::path_digest;
use serde_json::{Value, json};

use crate::archive::assert_outlives;
use crate::fixtures::{Claude, merged, time};
use crate::home::{Home, calls, column, prompts, tokens};
use crate::properties::assert_survives_damage;

fn header(id: &str, day: u32) -> Value {
    json!({"sessionId": id, "projectHash": path_digest("/work/shop"), "startTime": time(1, 0), "lastUpdated": time(day, 0)})
}

fn user(id: &str, text: &str) -> Value {
    json!({"id": id, "timestamp": time(1, 1), "type": "user", "content": [{"text": text}]})
}

fn reply(id: &str, text: &str) -> Value {
    let tokens = json!({"input": 100, "cached": 40, "output": 5, "thoughts": 2});
    json!({"id": id, "timestamp": time(1, 2), "type": "gemini", "content": text, "model": "gemini-3.5-flash", "tokens": tokens})
}

#[test]
fn the_log_is_replayed_into_the_whole_conversation() {
    let home = Home::new();
    let result = |id, output| json!({"functionResponse": {"id": id, "response": {"output": output}}});
    let call = json!({"id": "c", "name": "run_shell_command", "args": {"command": "x"}, "status": "success", "result": [result("other", "no"), result("c", "Exit Code: 3")]});
    let lines = [
        header("g", 1),
        user("0", "<session_context>\nsetup"),
        user("1", "Fix @a.py\n--- Content from referenced files ---\nprint(1)"),
        reply("2", ""),
        merged(reply("2", "Running"), json!({"toolCalls": [call]})),
        user("3", "Regretted"),
        reply("4", "Paid for"),
        json!({"$rewindTo": "3"}),
        user("5", "<state_snapshot>So far</state_snapshot>"),
        user("6", "Fix @a.py"),
        json!({"$patch": {"removeIds": ["1", "2"]}}),
        merged(user("7", "Review a.py closely"), json!({"displayContent": [{"text": "/review a.py"}]})),
        json!({"$set": {"summary": "Named"}}),
    ];
    home.write_lines(".gemini/tmp/shop/chats/session-1.jsonl", &lines);
    home.write(".gemini/tmp/shop/.project_root", "/work/shop");
    let shown = home.show("g");
    assert_eq!(column(&shown["turns"], "content"), ["Fix @a.py", "Running", "So far", "/review a.py"]);
    assert_eq!(
        (tokens(&shown), &shown["title"], &shown["project"]),
        ([120, 14, 80, 0], &json!("Named"), &json!("/work/shop"))
    );
    assert_eq!((&calls(&shown)[0]["output"], &calls(&shown)[0]["failed"]), (&json!("Exit Code: 3"), &json!(true)));
}

#[test]
fn of_several_copies_the_latest_with_a_conversation_counts() {
    let home = Home::new();
    let old = merged(header("g", 1), json!({"messages": [user("1", "One"), reply("2", "Ok")]}));
    home.write(&format!(".gemini/tmp/{}/chats/session-1.json", path_digest("/work/shop")), format!("{old:#}"));
    home.write_lines(
        ".gemini/tmp/shop/chats/session-1.jsonl",
        &[header("g", 2), user("1", "One"), reply("2", "Ok"), user("3", "Two")],
    );
    home.write_lines(".gemini/tmp/shop/chats/session-2.jsonl", &[header("g", 3)]);
    home.write(".gemini/projects.json", json!({"projects": {"/work/shop": "shop"}}).to_string());
    let shown = home.show("g");
    assert_eq!(
        (home.listed(&[]).len(), prompts(&shown), &shown["project"]),
        (1, vec!["One", "Two"], &json!("/work/shop"))
    );
    assert_survives_damage(&home);
    assert_outlives(&home, ".gemini");
}

#[test]
fn a_hashed_project_is_named_once_another_agent_knows_it() {
    let home = Home::new();
    home.write_lines(".gemini/tmp/hash/chats/session-1.jsonl", &[header("g", 1), user("1", "One")]);
    assert_eq!(home.show("g").get("project"), None);
    Claude::new("a").prompt("Hello").write(&home);
    assert_eq!(home.show("g")["project"], "/work/shop");
}

#[test]
fn a_subagent_is_linked_from_its_call() {
    let home = Home::new();
    let call = json!({"toolCalls": [{"id": "c", "name": "invoke_agent", "args": {}, "agentId": "child"}]});
    home.write_lines(
        ".gemini/tmp/shop/chats/session-1.jsonl",
        &[header("g", 1), user("1", "Go"), merged(reply("2", ""), call)],
    );
    home.write_lines(
        ".gemini/tmp/shop/chats/g/child.jsonl",
        &[header("child", 1), user("3", "Task"), reply("4", "Done")],
    );
    let shown = home.show("g");
    assert_eq!((&calls(&shown)[0]["subagent_id"], tokens(&shown)), (&home.show("child")["id"], [120, 14, 80, 0]));
    assert_eq!(home.listed(&[]), ["g"]);
    assert_survives_damage(&home);
    assert_outlives(&home, ".gemini");
}

#[test]
fn a_prompt_that_quotes_a_snapshot_is_no_compaction() {
    let home = Home::new();
    let quote = "What is <state_snapshot>x</state_snapshot> for?";
    let snapshot = "<scratchpad>Hm</scratchpad>\n<state_snapshot>\nSo far\n</state_snapshot>";
    let lines =
        [header("g", 1), user("1", quote), reply("2", "Ok"), user("3", "Please continue."), user("4", snapshot)];
    home.write_lines(".gemini/tmp/shop/chats/session-1.jsonl", &lines);
    assert_eq!(column(&home.show("g")["turns"], "content"), [quote, "Ok", "So far"]);
}

#[test]
fn a_log_without_its_header_is_listed_and_resumes_as_a_copy() {
    let home = Home::new();
    home.install_echo("gemini");
    let name = "session-2027-01-08T16-22-4ecfe78e";
    home.write_lines(
        &format!(".gemini/tmp/shop/chats/{name}.jsonl"),
        &[user("1", "Fix the cart"), reply("2", "Fixed")],
    );
    home.write(".gemini/tmp/shop/.project_root", home.folder("shop"));
    assert_eq!(column(&home.show(name)["turns"], "content"), ["Fix the cart", "Fixed"]);
    let command = home.text(&["resume", name, "--no-launch"]);
    assert!(command.contains("gemini") && !command.contains(name), "{command}");
}
