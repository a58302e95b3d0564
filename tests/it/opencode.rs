use everywhere::session::{SessionId, handover};
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::archive::assert_outlives;
use crate::fixtures::merged;
use crate::home::{Home, calls, column, prompts, tokens};
use crate::properties::assert_survives_damage;

const START: i64 = 1_772_359_200_000;

/// A database with only the columns that every release has, and `revert`.
struct Database(Connection);

impl Database {
    fn new(home: &Home) -> Self {
        let database = Connection::open(format!("{}/opencode.db", home.folder(".local/share/opencode"))).unwrap();
        let schema = "CREATE TABLE session (id PRIMARY KEY, parent_id, directory, title, version, revert, time_created, time_updated);
            CREATE TABLE message (id PRIMARY KEY, session_id, time_created, time_updated, data);
            CREATE TABLE part (id PRIMARY KEY, message_id, session_id, time_created, time_updated, data);";
        database.execute_batch(schema).unwrap();
        Self(database)
    }

    fn session(&self, id: &str, parent: Option<&str>, second: i64) {
        let values = params![id, parent, START + second * 1000];
        self.0
            .execute(
                "INSERT INTO session VALUES (?1, ?2, '/work/shop', 'New session - 2026', '1.19.5', NULL, ?3, ?3)",
                values,
            )
            .unwrap();
    }

    fn message(&self, session: &str, second: i64, data: Value, parts: &[Value]) {
        let (id, time) = (format!("{session}-{second}"), START + second * 1000);
        let data = merged(data, json!({"time": {"created": time}})).to_string();
        self.0.execute("INSERT INTO message VALUES (?1, ?2, ?3, ?3, ?4)", params![id, session, time, data]).unwrap();
        for (at, part) in parts.iter().enumerate() {
            let values = params![format!("{id}-{at}"), id, session, time, part.to_string()];
            self.0.execute("INSERT INTO part VALUES (?1, ?2, ?3, ?4, ?4, ?5)", values).unwrap();
        }
    }

    fn exchange(&self, session: &str, second: i64, prompt: &str, parts: &[Value]) {
        self.message(session, second, json!({"role": "user", "summary": {"diffs": []}}), &[text(prompt)]);
        self.message(session, second + 1, assistant(), parts);
    }
}

fn assistant() -> Value {
    json!({"role": "assistant", "modelID": "glm-5", "tokens": {"input": 10, "output": 5, "reasoning": 2, "cache": {"read": 3, "write": 1}}})
}

fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn tool(name: &str, output: &str, metadata: Value) -> Value {
    json!({"type": "tool", "tool": name, "callID": "call_0", "state": {"status": "completed", "input": {"command": "x"}, "output": output, "metadata": metadata}})
}

#[test]
fn typed_commands_undone_turns_and_subagents_are_told_apart() {
    let home = Home::new();
    let database = Database::new(&home);
    database.session("ses_a", None, 0);
    database.exchange(
        "ses_a",
        1,
        "Fix it",
        &[tool("bash", "no", json!({"exit": 1})), tool("task", "done", json!({"sessionId": "ses_b"}))],
    );
    let typed = merged(text("The following tool was executed by the user"), json!({"synthetic": true}));
    database.message("ses_a", 3, json!({"role": "user"}), &[typed]);
    database.message("ses_a", 4, json!({"role": "assistant"}), &[tool("bash", "listing", json!({}))]);
    database.exchange("ses_a", 5, "Undone", &[text("Paid for")]);
    database.0.execute("UPDATE session SET revert = '{\"messageID\": \"ses_a-5\"}'", []).unwrap();
    database.session("ses_b", Some("ses_a"), 2);
    database.exchange("ses_b", 2, "Task", &[text("Done")]);
    let shown = home.show("ses_a");
    assert_eq!(
        (column(&shown["turns"], "content"), &shown["title"]),
        (["Fix it", "", "x\nlisting"].map(String::from).into(), &json!("Fix it"))
    );
    assert_eq!(
        (&calls(&shown)[0]["failed"], &calls(&shown)[1]["subagent_id"]),
        (&json!(true), &home.show("ses_b")["id"])
    );
    assert_eq!((tokens(&shown), home.listed(&[])), ([30, 21, 9, 3], vec!["ses_a".to_owned()]));
}

#[test]
fn a_fork_is_linked_by_the_times_that_it_copied() {
    let home = Home::new();
    let database = Database::new(&home);
    for (id, created) in [("ses_a", 0), ("ses_fork", 10)] {
        database.session(id, None, created);
        database.exchange(id, 1, "Shared", &[text("Ok")]);
    }
    database.exchange("ses_fork", 11, "Own", &[text("Ok")]);
    let fork = home.show("ses_fork");
    assert_eq!((&fork["parent"]["id"], tokens(&fork)), (&home.show("ses_a")["id"], [10, 7, 3, 1]));
}

#[test]
fn what_is_only_in_the_log_is_read_and_a_lock_removes_nothing() {
    let home = Home::new();
    let database = Database::new(&home);
    database.0.execute_batch("PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0").unwrap();
    database.session("ses_a", None, 0);
    database.exchange("ses_a", 1, "One", &[text("Ok")]);
    assert_eq!(home.found("one"), ["ses_a"]);
    database.exchange("ses_a", 3, "Two", &[tool("bash", "wombat", json!({}))]);
    assert_eq!(home.found("wombat"), ["ses_a"]);
    database.0.execute_batch("PRAGMA journal_mode = DELETE; BEGIN EXCLUSIVE").unwrap();
    assert_eq!(home.listed(&[]), ["ses_a"]);
    database.0.execute_batch("DELETE FROM session; COMMIT").unwrap();
    assert!(home.listed(&[]).is_empty());
}

#[test]
fn both_layouts_of_json_files_are_read_and_the_database_wins() {
    let home = Home::new();
    let write =
        |path: &str, value: Value| home.write(&format!(".local/share/opencode/{path}.json"), format!("{value:#}"));
    for (id, session, message, part) in [
        ("ses_a", "storage/session/p/ses_a", "storage/message/ses_a/m1", "storage/part/m1/p1"),
        (
            "ses_b",
            "project/p/storage/session/info/ses_b",
            "project/p/storage/session/message/ses_b/m2",
            "project/p/storage/session/part/ses_b/m2/p1",
        ),
    ] {
        write(session, json!({"id": id, "directory": "/work/shop", "time": {"created": START}}));
        write(message, json!({"id": "m", "role": "user", "time": {"created": START}}));
        write(part, text(&format!("From the files of {id}")));
    }
    assert_eq!(prompts(&home.show("ses_b")), ["From the files of ses_b"]);
    write("storage/part/m1/p1", text("Rewritten in place"));
    assert_eq!(home.found("rewritten"), ["ses_a"]);
    let database = Database::new(&home);
    database.session("ses_a", None, 0);
    database.exchange("ses_a", 1, "From the database", &[text("Ok")]);
    assert_eq!((home.listed(&[]).len(), prompts(&home.show("ses_a"))), (2, vec!["From the database"]));
    assert_survives_damage(&home);
    assert_outlives(&home, ".local/share/opencode/project");
    std::fs::remove_dir_all(home.path.join(".local/share/opencode")).unwrap();
    assert_eq!(prompts(&home.show("ses_a")), ["Rewritten in place"], "the database was archived");
}

#[test]
fn a_hand_off_is_no_fork_of_a_session_with_the_same_prompts_but_its_copy_is() {
    let home = Home::new();
    let database = Database::new(&home);
    let source = SessionId::of("elsewhere");
    let sessions = [("ses_first", 0), ("ses_once", 10), ("ses_again", 20), ("ses_fork", 30), ("ses_early", 40)];
    for (id, created) in sessions {
        database.session(id, None, created);
        database.message(id, 1, json!({"role": "user"}), &[text("Shared")]);
        database.message(id, 2, json!({"role": "assistant"}), &[text("Ok")]);
    }
    for (id, second) in [("ses_once", 8), ("ses_again", 18), ("ses_fork", 18)] {
        database.message(id, second, json!({"role": "user"}), &[text(&handover::note(source, "Codex CLI", false))]);
        database.message(id, second + 1, json!({"role": "assistant"}), &[text(handover::ANSWER)]);
    }
    let parent = |id: SessionId, relation| json!({"id": id.to_string(), "relation": relation});
    assert_eq!(
        sessions.map(|(id, _)| home.show(id)["parent"].clone()),
        [
            Value::Null,
            parent(source, "handoff"),
            parent(source, "handoff"),
            parent(SessionId::of("ses_again"), "fork"),
            parent(SessionId::of("ses_first"), "fork"),
        ]
    );
}
