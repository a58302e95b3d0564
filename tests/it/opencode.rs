use everywhere::model::session::{SessionId, handoff};
use rusqlite::{Connection, params};
use serde_json::{Value, json};

use crate::archive::{archive_holds, assert_outlives};
use crate::fixtures::merged;
use crate::home::{Home, calls, column, prompts, tokens};
use crate::populated_home::parsed;
use crate::properties::assert_survives_damage;
use crate::repo::read;

mod v2;

const START: i64 = 1_772_359_200_000;

/// A database with only the columns that every release has, and `revert`.
pub struct Database(pub Connection);

impl Database {
    pub fn new(home: &Home) -> Self {
        let database = Connection::open(format!("{}/opencode.db", home.folder(".local/share/opencode"))).unwrap();
        let schema = "CREATE TABLE session (id PRIMARY KEY, parent_id, directory, title, version, revert, time_created, time_updated);
            CREATE TABLE message (id PRIMARY KEY, session_id, time_created, time_updated, data);
            CREATE TABLE part (id PRIMARY KEY, message_id, session_id, time_created, time_updated, data);";
        database.execute_batch(schema).unwrap();
        Self(database)
    }

    pub fn session(&self, id: &str, parent: Option<&str>, second: i64) {
        let values = params![id, parent, START + second * 1000];
        self.0
            .execute(
                "INSERT INTO session VALUES (?1, ?2, '/work/shop', 'New session - 2026', '1.19.5', NULL, ?3, ?3)",
                values,
            )
            .unwrap();
    }

    fn message(&self, session: &str, second: i64, data: Value, parts: &[Value]) {
        let id = format!("{session}-{second}");
        let time = START + second * 1000;
        let data = merged(data, json!({"time": {"created": time}})).to_string();
        self.0.execute("INSERT INTO message VALUES (?1, ?2, ?3, ?3, ?4)", params![id, session, time, data]).unwrap();
        for (at, part) in parts.iter().enumerate() {
            let values = params![format!("{id}-{at}"), id, session, time, part.to_string()];
            self.0.execute("INSERT INTO part VALUES (?1, ?2, ?3, ?4, ?4, ?5)", values).unwrap();
        }
    }

    pub fn exchange(&self, session: &str, second: i64, prompt: &str, parts: &[Value]) {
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
fn answers_and_the_reason_for_a_refusal_are_the_users_words() {
    let home = Home::new();
    let database = Database::new(&home);
    database.session("ses_a", None, 0);
    let refusal =
        "The user rejected permission to use this specific tool call with the following feedback: Keep the logs";
    let parts = [
        tool("question", "User has answered", json!({"answers": [["Teal", "Red"], [], ["By Friday"]]})),
        json!({"type": "tool", "tool": "bash", "state": {"status": "error", "input": {}, "error": refusal}}),
    ];
    database.exchange("ses_a", 1, "Paint it", &parts);
    let turns = column(&home.show("ses_a")["turns"], "content");
    assert_eq!(turns, ["Paint it", "", "Teal, Red\nBy Friday", "Keep the logs"]);
    assert_eq!(home.found("in:prompt friday logs"), ["ses_a"]);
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
    assert_eq!(prompts(&home.show("ses_a")), ["From the database"]);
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
        database.message(id, second, json!({"role": "user"}), &[text(&handoff::note(source, "Codex CLI", false))]);
        database.message(id, second + 1, json!({"role": "assistant"}), &[text(handoff::ANSWER)]);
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

/// A home that is set up, with a login, a session with a sub-agent and a long output, and another session.
fn archived() -> (Home, Database) {
    let home = Home::new();
    let database = Database::new(&home);
    database.0.execute_batch("CREATE TABLE credential (value); INSERT INTO credential VALUES ('hush')").unwrap();
    home.write(".local/share/opencode/tool-output/tool_1", "the whole walrus");
    let parts = [
        tool("bash", "the wh", json!({"outputPath": "/x/tool-output/tool_1"})),
        tool("task", "done", json!({"sessionId": "ses_child"})),
    ];
    database.session("ses_a", None, 0);
    database.exchange("ses_a", 1, "Count the carts", &parts);
    database.session("ses_child", Some("ses_a"), 2);
    database.exchange("ses_child", 2, "Look around", &[text("A narwhal")]);
    database.session("ses_other", None, 10);
    database.exchange("ses_other", 11, "Unrelated", &[text("Ok")]);
    home.text(&["setup", "--yes"]);
    (home, database)
}

fn delete_first_session(database: &Database) {
    for (table, column) in [("session", "id"), ("message", "session_id"), ("part", "session_id")] {
        database.0.execute(&format!("DELETE FROM {table} WHERE {column} != 'ses_other'"), []).unwrap();
    }
}

#[test]
fn a_session_that_is_deleted_from_the_database_is_found_and_imported_again() {
    let (home, database) = archived();
    home.install(
        "opencode",
        r#"if [ "$1" = import ]; then cat "$2" >> ~/imported; echo >> ~/imported; else echo "$*"; fi"#,
    );
    assert!(archive_holds(&home, "Count the carts") && !archive_holds(&home, "hush"));
    database.exchange("ses_a", 5, "And the pears", &[text("Six")]);
    home.text(&["sweep"]);
    let before = home.show("ses_a");
    let output = home.path.join(".local/share/opencode/tool-output/tool_1");
    std::fs::remove_file(&output).unwrap();
    assert_eq!(home.show("ses_a"), before);

    delete_first_session(&database);
    home.text(&["sweep"]);
    assert_eq!(home.show("ses_a"), merged(before, json!({"archived": true})));
    assert_eq!([home.found("walrus"), home.found("narwhal")], [["ses_a"]; 2]);
    assert!(home.show("ses_other")["archived"].is_null());

    assert_eq!(home.text(&["resume", "ses_a", "--dir", "."]), "--session ses_a\n");
    let imports: Vec<Value> = read(&home.path, "imported").lines().map(parsed).collect();
    assert_eq!([&imports[0]["info"]["parentID"], &imports[1]["info"]["id"]], ["ses_a"; 2]);
    let first_part = json!({"id": "ses_a-1-0", "sessionID": "ses_a", "messageID": "ses_a-1"});
    assert_eq!(imports[1]["messages"][0]["parts"], json!([merged(text("Count the carts"), first_part)]));
    assert!(imports[1]["messages"].as_array().unwrap().len() == 4 && output.exists());
}

#[test]
fn a_failed_import_is_undone() {
    let (home, database) = archived();
    home.install("opencode", r#"echo "$1 $2 $3" >> ~/runs; [ "$1" != import ]"#);
    delete_first_session(&database);
    let outcome = home.run(&["resume", "ses_a", "--dir", "."]);
    assert!(outcome.code == 1 && outcome.err.contains("`opencode import` failed"), "{}", outcome.err);
    assert!(read(&home.path, "runs").ends_with("session delete ses_child\n"));
    assert_eq!(home.show("ses_a")["archived"], true);
}

#[test]
fn sessions_outlive_their_whole_database_and_return_to_a_new_one() {
    let (home, _) = archived();
    home.install("opencode", r#"echo "$1 in ${OPENCODE_DB:-the usual database}""#);
    assert_outlives(&home, ".local/share/opencode");
    assert_eq!(home.text(&["resume", "ses_other", "--dir", "."]), "--session in the usual database\n");
}

#[test]
fn sessions_are_read_from_the_archive_when_their_database_is_ruined() {
    let (home, _) = archived();
    home.write(".local/share/opencode/opencode.db", [0; 20_000]);
    assert_eq!(prompts(&home.show("ses_a")), ["Count the carts"]);
    assert!(home.run(&["sweep"]).err.contains("cannot list"));
    home.text(&["index", "--rebuild"]);
    assert_eq!(home.show("ses_a")["archived"], true);
}

#[test]
fn forgetting_removes_the_copies_of_a_session_in_the_database() {
    let (home, database) = archived();
    home.text(&["forget", "ses_a", "--yes"]);
    database.exchange("ses_a", 5, "Count more carts", &[text("Ok")]);
    home.text(&["sweep"]);
    home.text(&["doctor"]);
    assert!(["carts", "narwhal", "walrus"].iter().all(|word| !archive_holds(&home, word)));
    assert!(archive_holds(&home, "Unrelated"));
}
