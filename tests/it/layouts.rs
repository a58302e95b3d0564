//! `doctor` tells a store in an unknown layout from an empty one.

use rusqlite::Connection;
use serde_json::json;

use crate::archive::age;
use crate::fixtures::Claude;
use crate::home::{Home, column};
use crate::opencode::Database;
use crate::populated_home::parsed;

const OPENCODE: &str = ".local/share/opencode/opencode.db";
const CONVERSATION: &str = r#"{"v": 9, "log": [{"role": "user", "say": "Hi"}, {"role": "assistant", "say": "Hello"}]}"#;

fn execute(home: &Home, database: &str, sql: &str) {
    let (folder, name) = database.rsplit_once('/').unwrap();
    Connection::open(format!("{}/{name}", home.folder(folder))).unwrap().execute_batch(sql).unwrap();
}

#[track_caller]
fn assert_fault(home: &Home, agent: &str, file: &str) {
    let outcome = home.run(&["doctor", "--cli", agent, "--format", "json"]);
    assert!(outcome.code == 1 && outcome.err.contains("cannot read the layout"), "{agent}: {}", outcome.out);
    assert_eq!(column(&parsed(&outcome.out)[0]["unrecognized"], "path"), [home.path.join(file).to_str().unwrap()]);
}

#[test]
fn a_transcript_in_a_new_format_or_place_is_a_fault_in_every_agent() {
    for (agent, file) in [
        ("claude", ".claude/projects/-work-shop/first.jsonl"),
        ("claude", ".claude/conversations/first.json"),
        ("codex", ".codex/threads/2027/first.json"),
        ("gemini", ".gemini/tmp/shop/conversations/first.json"),
        ("opencode", ".local/share/opencode/sessions/first.json"),
        ("copilot", ".copilot/session-state/first/log.json"),
        ("qwen", ".qwen/projects/shop/threads/first.json"),
        ("kimi", ".kimi-code/threads/first.json"),
        ("vibe", ".vibe/logs/session/v4/first/log.json"),
        ("cursor", ".cursor/chats/shop/first.json"),
        ("amp", ".local/share/amp/threads/first.json"),
        ("antigravity", ".gemini/antigravity-cli/sessions/first.json"),
        ("windsurf", ".windsurf/transcripts/first.json"),
        ("tabnine", ".tabnine/agent/tmp/shop/conversations/first.json"),
    ] {
        let home = Home::new();
        home.write(file, format!("{CONVERSATION}\n"));
        assert_fault(&home, agent, file);
    }
}

#[test]
fn a_store_with_nothing_but_unknown_records_is_a_fault() {
    let home = Home::new();
    let file = ".claude/projects/-work-shop/first.jsonl";
    home.write_lines(file, &[json!({"type": "entry", "words": "Hi"})]);
    assert_fault(&home, "claude", file);
    assert!(home.run(&["doctor"]).out.contains("✗ Claude Code"));
    Claude::new("second").prompt("One").reply("Ok").write(&home);
    assert_eq!(home.doctor("claude")["unrecognized"], json!([]));
}

#[test]
fn old_sessions_do_not_hide_that_the_new_ones_are_elsewhere() {
    let home = Home::new();
    let session = Claude::new("first").prompt("One").reply("Ok").write(&home);
    let file = ".claude/projects/-work-shop/second.json";
    home.write(file, CONVERSATION);
    // So far it may be a side file of that session.
    assert_eq!(home.doctor("claude")["unrecognized"], json!([]));
    age(&session, 3);
    assert_fault(&home, "claude", file);
}

#[test]
fn unknown_tables_with_rows_are_a_fault() {
    for (agent, database, table) in
        [("opencode", OPENCODE, "items"), ("codex", ".codex/state_9.sqlite", "thread_messages")]
    {
        let home = Home::new();
        execute(&home, database, &format!("CREATE TABLE {table} (data)"));
        assert_eq!(home.doctor(agent)["unrecognized"], json!([]));
        execute(&home, database, &format!("INSERT INTO {table} VALUES (1)"));
        assert_fault(&home, agent, database);
    }

    let home = Home::new();
    let database = Database::new(&home);
    database.session("ses_a", None, 0);
    database.exchange("ses_a", 1, "Frozen", &[]);
    execute(&home, OPENCODE, "CREATE TABLE session_v3 (id); INSERT INTO session_v3 VALUES ('ses_b')");
    assert_fault(&home, "opencode", OPENCODE);
}

#[test]
fn a_fresh_install_and_empty_sessions_are_no_fault() {
    let home = Home::new();
    Database::new(&home).session("ses_empty", None, 0);
    execute(&home, OPENCODE, "CREATE TABLE project (id); INSERT INTO project VALUES ('global')");
    execute(&home, ".codex/state_5.sqlite", "CREATE TABLE threads (id); INSERT INTO threads VALUES ('empty')");
    Claude::new("empty").titled("Nothing yet").write(&home);
    home.write(".claude/projects/-work-shop/blank.jsonl", "");
    home.write(".claude/plugins/sample/fixture.json", CONVERSATION);
    home.write(".gemini/tmp/shop/logs.json", r#"[{"type": "user", "message": "/quit"}]"#);
    home.write(".gemini/tmp/shop/chats/session-1.json", r#"{"sessionId": "empty", "messages": []}"#);
    let outcome = home.run(&["doctor"]);
    assert!(outcome.code == 0 && !outcome.out.contains("layout"), "{}", outcome.out);
}
