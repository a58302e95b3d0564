//! OpenCode 2, alone and in a database that 1.x has used.

use rusqlite::{Connection, params};
use serde_json::{Value, json};

use super::{Database, START, text, tool};
use crate::archive::assert_outlives;
use crate::fixtures::{Claude, merged};
use crate::home::{Home, calls, column, failures, prompts, tokens};
use crate::populated_home::parsed;
use crate::repo::read;

/// The tables of OpenCode 2, with only the columns that it has always had.
struct Tables(Connection);

impl Tables {
    fn new(home: &Home) -> Self {
        let database = Connection::open(format!("{}/opencode.db", home.folder(".local/share/opencode"))).unwrap();
        let schema = "CREATE TABLE session_v2 (id PRIMARY KEY, parent_id, fork_session_id, directory, title, time_created, time_updated);
            CREATE TABLE session_message (id PRIMARY KEY, session_id, type, seq, time_created, time_updated, data);";
        database.execute_batch(schema).unwrap();
        Self(database)
    }

    fn run(&self, sql: &str) {
        self.0.execute_batch(sql).unwrap();
    }

    fn session(&self, id: &str, parent: Option<&str>, second: i64) {
        let sql = "INSERT INTO session_v2 (id, parent_id, directory, time_created, time_updated)
            VALUES (?1, ?2, '/work/shop', ?3, ?3)";
        self.0.execute(sql, params![id, parent, START + second * 1000]).unwrap();
    }

    fn message(&self, session: &str, second: i64, kind: &str, data: Value) {
        let time = START + second * 1000;
        let data = merged(data, json!({"time": {"created": time}})).to_string();
        let values = params![format!("{session}-{second}"), session, kind, second, time, data];
        self.0.execute("INSERT INTO session_message VALUES (?1, ?2, ?3, ?4, ?5, ?5, ?6)", values).unwrap();
    }

    fn exchange(&self, session: &str, second: i64, prompt: &str, content: &[Value]) {
        self.message(session, second, "user", json!({"text": prompt, "files": []}));
        let tokens = json!({"input": 10, "output": 5, "reasoning": 2, "cache": {"read": 3, "write": 1}});
        let reply = json!({"model": {"id": "glm-5", "providerID": "zai"}, "content": content, "tokens": tokens});
        self.message(session, second + 1, "assistant", reply);
    }
}

fn call(name: &str, input: Value, output: &str, metadata: Value) -> Value {
    let state = json!({"status": "completed", "input": input, "content": [text(output)], "metadata": metadata});
    json!({"type": "tool", "id": "call_0", "name": name, "state": state})
}

fn refused(message: &str) -> Value {
    let state = json!({"status": "error", "input": {}, "error": {"type": "permission.rejected", "message": message}});
    json!({"type": "tool", "id": "call_0", "name": "shell", "state": state})
}

fn contents(home: &Home, id: &str) -> Vec<String> {
    column(&home.show(id)["turns"], "content")
}

/// Installs a stand-in that keeps what it is given to import, and prints any other arguments.
fn install(home: &Home, version: &str) {
    let script = format!(
        r#"for file; do :; done
        case "$*" in
            --version) echo "{version}";;
            *import*) echo "${{*%"$file"}}" >> ~/runs; cat "$file" >> ~/imported; echo >> ~/imported;;
            *) echo "$*";;
        esac"#
    );
    home.install("opencode", &script);
}

fn imported(home: &Home) -> Vec<Value> {
    read(&home.path, "imported").lines().map(parsed).collect()
}

#[test]
fn calls_subagents_and_usage_are_read() {
    let home = Home::new();
    let tables = Tables::new(&home);
    home.write(".local/share/opencode/shell/global/sh_1.out", "the whole walrus");
    let cut = "walr\n[showing lines 2-2 of 2; full output saved to /x/shell/global/sh_1.out]";
    tables.session("ses_a", None, 0);
    let content = [
        text("Looking."),
        call("shell", json!({"command": "make"}), cut, json!({"exit": 2, "truncated": true})),
        call("edit", json!({"path": "cart.rs", "oldString": "a", "newString": "b"}), "Edited", json!({})),
        call("subagent", json!({"prompt": "Look"}), "Seen", json!({"sessionID": "ses_b"})),
    ];
    tables.exchange("ses_a", 1, r#""Fix the \"cart\"""#, &content);
    tables.message("ses_a", 3, "idle", json!({"outcome": "succeeded"}));
    tables.session("ses_b", Some("ses_a"), 2);
    tables.exchange("ses_b", 2, "You are a subagent spawned by another session.\nLook", &[text("A narwhal")]);

    let shown = home.show("ses_a");
    assert_eq!((prompts(&shown), failures(&shown)), (vec![r#"Fix the "cart""#], vec![true, false, false]));
    assert_eq!(calls(&shown)[2]["subagent_id"], home.show("ses_b")["id"]);
    assert_eq!((tokens(&shown), contents(&home, "ses_b")[0].as_str()), ([20, 14, 6, 2], "Look"));
    assert_eq!(home.listed(&[]), ["ses_a"]);
    for query in ["walrus", "narwhal", "file:/work/shop/cart.rs"] {
        assert_eq!(home.found(query), ["ses_a"], "{query}");
    }
    assert_eq!(home.doctor("opencode")["unknown_records"], json!({}));
    assert_outlives(&home, ".local/share/opencode");
}

#[test]
fn the_users_words_are_told_from_opencodes() {
    let home = Home::new();
    let tables = Tables::new(&home);
    tables.session("ses_a", None, 0);
    let question = call("question", json!({}), "User has answered", json!({"answers": [["Teal"]]}));
    tables.exchange("ses_a", 1, "Paint it", &[question, refused("Permission denied: shell"), refused("Keep the logs")]);
    tables.message("ses_a", 3, "shell", json!({"command": "ls", "output": {"output": "cart.rs\n"}}));
    tables.message("ses_a", 4, "synthetic", json!({"text": "The user ran ls", "metadata": {"source": "shell"}}));
    let report = "<subagent state=\"completed\">\nAn otter\n</subagent>";
    let metadata = json!({"source": "subagent"});
    tables.message("ses_a", 5, "synthetic", json!({"text": report, "description": "Look", "metadata": metadata}));
    let goal = "A goal is now active.\n<untrusted_objective>\nLoad in &lt; 1 s\n</untrusted_objective>\nStart now.";
    tables.message("ses_a", 6, "synthetic", json!({"text": goal, "metadata": {"source": "goal"}}));
    tables.message("ses_a", 7, "system", json!({"text": "The available tools have changed."}));
    tables.message("ses_a", 8, "compaction", json!({"status": "completed", "summary": "So far"}));
    let error = json!({"error": {"type": "provider.quota", "message": "No credit"}});
    tables.message("ses_a", 9, "assistant", error.clone());
    tables.message("ses_a", 10, "idle", error);

    let expected = [
        "Paint it",
        "",
        "Teal",
        "Keep the logs",
        "ls\ncart.rs",
        "An otter",
        "/goal Load in < 1 s",
        "So far",
        "No credit",
    ];
    assert_eq!(contents(&home, "ses_a"), expected);
    assert_eq!(home.found("in:prompt teal logs load"), ["ses_a"]);
}

#[test]
fn undone_turns_forks_and_the_sessions_own_totals_are_counted_once() {
    let home = Home::new();
    let tables = Tables::new(&home);
    for (id, created) in [("ses_a", 0), ("ses_fork", 10)] {
        tables.session(id, None, created);
        tables.exchange(id, 1, "Shared", &[text("Ok")]);
    }
    tables.exchange("ses_a", 3, "Undone", &[text("Paid for")]);
    tables.exchange("ses_fork", 11, "Own", &[text("Ok")]);
    tables.run(
        r#"ALTER TABLE session_v2 ADD revert; ALTER TABLE session_v2 ADD tokens_input;
        UPDATE session_v2 SET revert = '{"messageID": "ses_a-3"}', tokens_input = 120 WHERE id = 'ses_a';
        UPDATE session_v2 SET fork_session_id = 'ses_a', tokens_input = 15 WHERE id = 'ses_fork'"#,
    );
    let original = home.show("ses_a");
    assert_eq!((prompts(&original), tokens(&original)), (vec!["Shared"], [120, 14, 6, 2]));
    let fork = home.show("ses_fork");
    assert_eq!((&fork["parent"]["id"], tokens(&fork)), (&original["id"], [15, 7, 3, 1]));
}

#[test]
fn parts_in_rows_of_their_own_and_a_damaged_message_hide_nothing() {
    let home = Home::new();
    let tables = Tables::new(&home);
    tables.session("ses_a", None, 0);
    tables.exchange("ses_a", 1, "One", &[]);
    tables.exchange("ses_a", 3, "Two", &[text("Second")]);
    tables.run(
        r#"CREATE TABLE session_part (message_id, session_id, ordinal, time_updated, data);
        INSERT INTO session_part VALUES ('ses_a-2', 'ses_a', 0, 0, '{"type": "text", "text": "First"}');
        UPDATE session_message SET data = '{"te' WHERE seq = 3"#,
    );
    assert_eq!(contents(&home, "ses_a"), ["One", "First", "Second"]);
    assert_eq!(home.doctor("opencode")["damaged"].as_array().unwrap().len(), 1);
}

#[test]
fn a_file_is_in_the_directory_that_the_session_was_in_at_the_time() {
    let home = Home::new();
    let tables = Tables::new(&home);
    tables.session("ses_a", None, 0);
    let write = |path| [call("write", json!({"path": path, "content": "x"}), "Created", json!({}))];
    tables.exchange("ses_a", 1, "One", &write("before.rs"));
    let switch = json!({"location": {"directory": "/work/shop"}, "previous": {"location": {"directory": "/work/old"}}});
    tables.message("ses_a", 3, "location-switched", switch);
    tables.exchange("ses_a", 4, "Two", &write("after.rs"));
    assert_eq!(home.found("file:/work/old/before.rs file:/work/shop/after.rs"), ["ses_a"]);
}

/// A database that was migrated at second 20, with a session for each thing that may have happened since.
fn migrated() -> Home {
    let home = Home::new();
    let old = Database::new(&home);
    let new = Tables::new(&home);
    for id in ["ses_same", "ses_in_v1", "ses_in_v2", "ses_deleted"] {
        old.session(id, None, 0);
        old.exchange(id, 1, &format!("Start {id}"), &[text("Ok")]);
        if id != "ses_deleted" {
            new.session(id, None, 0);
            new.exchange(id, 1, &format!("Start {id}"), &[text("Ok")]);
        }
    }
    new.run(&format!(
        r#"CREATE TABLE kv (key, value, time_updated);
        INSERT INTO kv VALUES ('migration.v1-v2', '{{"phase":"completed"}}', {START} + 20000);
        UPDATE session SET time_updated = {START} + 31000 WHERE id = 'ses_in_v1';
        UPDATE session_v2 SET time_updated = {START} + 31000 WHERE id = 'ses_in_v2'"#
    ));
    old.exchange("ses_in_v1", 30, "Go on in 1", &[text("Ok")]);
    new.exchange("ses_in_v2", 30, "Go on in 2", &[text("Ok")]);
    old.session("ses_later", None, 40);
    old.exchange("ses_later", 41, "Later", &[tool("bash", "listing", json!({"exit": 0}))]);
    home
}

#[test]
fn a_migrated_session_is_listed_once_and_read_where_it_went_on() {
    let home = migrated();
    let mut listed = home.listed(&[]);
    listed.sort();
    assert_eq!(listed, ["ses_in_v1", "ses_in_v2", "ses_later", "ses_same"]);
    assert_eq!(prompts(&home.show("ses_in_v1"))[1], "Go on in 1");
    assert_eq!(prompts(&home.show("ses_in_v2"))[1], "Go on in 2");
    assert_eq!(tokens(&home.show("ses_same")), [10, 7, 3, 1]);
}

#[test]
fn each_release_resumes_what_it_has_and_is_given_the_rest() {
    let home = migrated();
    let resume = |id| home.text(&["resume", id, "--dir", "."]);
    install(&home, "opencode v2.2.5");
    for id in ["ses_same", "ses_in_v2", "ses_later"] {
        assert_eq!(resume(id), format!("--session {id}\n"));
    }
    let [later] = &imported(&home)[..] else { panic!("only the session that OpenCode 2 lacks is imported") };
    let state = &later["messages"][1]["content"][0]["state"];
    assert_eq!((&later["info"]["id"], &state["content"]), (&json!("ses_later"), &json!([text("listing")])));
    assert!(!resume("ses_in_v1").contains("ses_in_v1"));
    assert!(imported(&home)[1].to_string().contains("Go on in 1"));

    install(&home, "1.19.6");
    for id in ["ses_same", "ses_in_v1", "ses_later"] {
        assert_eq!(resume(id), format!("--session {id}\n"));
    }
    assert!(!resume("ses_in_v2").contains("ses_in_v2"));
    assert_eq!(imported(&home)[2]["messages"][2]["parts"][0]["text"], "Go on in 2");
}

#[test]
fn another_database_is_opened_without_the_background_service() {
    let home = Home::new();
    let tables = Tables::new(&home);
    tables.session("ses_a", None, 0);
    tables.exchange("ses_a", 1, "One", &[text("Ok")]);
    let folder = home.path.join(".local/share/opencode");
    std::fs::rename(folder.join("opencode.db"), folder.join("opencode-work.db")).unwrap();
    install(&home, "opencode v2.2.5");
    assert_eq!(home.text(&["resume", "ses_a", "--dir", "."]), "--session ses_a --standalone\n");
}

#[test]
fn a_hand_off_is_written_in_the_format_of_the_installed_release() {
    let home = Home::new();
    Claude::new("source").within(&home.folder("shop")).prompt("Count").bash("ls", "cart.rs").reply("One").write(&home);
    install(&home, "opencode v2.2.5");
    let launched = home.text(&["resume", "source", "--cli", "opencode"]);
    let session = &imported(&home)[0];
    assert_eq!(launched.trim(), format!("--session {}", session["info"]["id"].as_str().unwrap()));
    assert!(read(&home.path, "runs").starts_with("session import"));
    assert_eq!(column(&session["messages"], "type"), ["user", "assistant", "assistant", "user", "assistant"]);
    assert_eq!(session["messages"][1]["content"][0]["state"]["content"], json!([text("cart.rs")]));
}

#[test]
fn a_deleted_session_is_imported_before_its_subagents_and_without_its_undone_turns() {
    let home = Home::new();
    let tables = Tables::new(&home);
    for (id, parent) in [("ses_a", None), ("ses_z", Some("ses_a")), ("ses_m", Some("ses_z"))] {
        tables.session(id, parent, 0);
        tables.exchange(id, 1, &format!("Start {id}"), &[text("Ok")]);
    }
    tables.exchange("ses_a", 3, "Undone", &[text("Ok")]);
    tables.run(r#"ALTER TABLE session_v2 ADD revert; UPDATE session_v2 SET revert = '{"messageID": "ses_a-3"}'"#);
    home.text(&["setup", "--yes"]);
    tables.run("DELETE FROM session_v2; DELETE FROM session_message");
    install(&home, "opencode v2.2.5");

    assert_eq!(home.text(&["resume", "ses_a", "--dir", "."]), "--session ses_a\n");
    let imports = imported(&home);
    assert_eq!(imports.iter().map(|it| &it["info"]["id"]).collect::<Vec<_>>(), ["ses_a", "ses_z", "ses_m"]);
    assert_eq!(column(&imports[0]["messages"], "id"), ["ses_a-1", "ses_a-2"]);
}
