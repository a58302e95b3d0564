use rusqlite::Connection;
use serde_json::{Value, json};

use crate::archive::{archive_holds, assert_outlives};
use crate::fixtures::{Claude, field, merged};
use crate::home::{Home, calls, column, prompts};
use crate::properties::assert_survives_damage;

fn prompt(text: &str) -> Value {
    let text =
        format!("<timestamp>Friday, Jul 31, 2026, 2:07 PM (UTC+3)</timestamp>\n<user_query>\n{text}\n</user_query>");
    json!({"role": "user", "content": text})
}

fn write_database(home: &Home, folder: &str, messages: &[Value]) {
    let database = Connection::open(format!("{}/store.db", home.folder(folder))).unwrap();
    database.execute_batch("CREATE TABLE meta(key TEXT, value TEXT); CREATE TABLE blobs(id TEXT, data BLOB)").unwrap();
    let add = |id: &str, data: Vec<u8>| database.execute("INSERT INTO blobs VALUES (?, ?)", (id, data)).unwrap();
    add("unreachable", prompt("Rewound").to_string().into());
    for (number, message) in messages.iter().enumerate().rev() {
        add(&hex::encode([number as u8; 32]), message.to_string().into());
    }
    add("root", (0..messages.len()).flat_map(|number| field(1, [number as u8; 32])).collect());
    let header = json!({"latestRootBlobId": "root", "name": "Named", "blobEncryptionKey": "hush"});
    database.execute("INSERT INTO meta VALUES ('0', ?)", [hex::encode(header.to_string())]).unwrap();
}

#[test]
fn a_database_and_a_transcript_are_one_session_with_all_that_either_has() {
    let home = Home::new();
    let call = json!({"type": "tool-call", "toolCallId": "c", "toolName": "Shell", "args": {"command": "ls"}});
    let stored = [
        json!({"role": "user", "content": "<user_info>\nWorkspace Path: /work/shop\n</user_info>"}),
        prompt("Two"),
        json!({"role": "assistant", "content": [call]}),
        json!({"role": "tool", "content": [{"type": "tool-result", "toolCallId": "c", "result": "walrus.py"}]}),
    ];
    write_database(&home, ".cursor/chats/0/a", &stored);
    let line = |message: Value| json!({"role": message["role"], "message": {"content": message["content"]}});
    let early = [prompt("One"), json!({"role": "assistant", "content": "Ok [REDACTED]"}), prompt("Two")].map(line);
    home.write_lines(".cursor/projects/work-shop/agent-transcripts/a/a.jsonl", &early);
    home.write_lines(".cursor/projects/work-shop/agent-transcripts/a/subagents/b.jsonl", &[line(prompt("Task"))]);
    let session = home.show("a");
    assert_eq!(column(&session["turns"], "content"), ["One", "Ok", "Two", ""]);
    let stats = ["title", "project", "ended_at", "subagent_count"].map(|name| session[name].clone());
    assert_eq!(json!(stats), json!(["Named", "/work/shop", "2026-07-31T11:07:00Z", 1]));
    assert_eq!([home.listed(&[]), home.found("walrus")], [["a"]; 2]);
    assert!(!session.to_string().contains("hush"));

    home.text(&["setup", "--yes"]);
    assert!(["hush", &hex::encode("hush")].iter().all(|key| !archive_holds(&home, key)));
    std::fs::remove_dir_all(home.path.join(".cursor/chats")).unwrap();
    assert_eq!(home.show("a"), session, "only the database had the results");
    home.text(&["sweep"]);
    assert_outlives(&home, ".cursor");
}

#[test]
fn a_plain_text_transcript_gets_its_directory_from_another_session() {
    let home = Home::new();
    Claude::new("known").within("/work/my_app.v2").prompt("Hi").write(&home);
    let text = "user:\r\n<user_query>\r\nFix\r\n</user_query>\r\n\r\nassistant:\r\n[Thinking] Hm\r\n[Tool call] Read\r\n  path: a.py\r\n[Tool result]\r\n  pass\r\nDone\r\n";
    home.write(".cursor/projects/work-my-app-v2/agent-transcripts/old.txt", text);
    let session = home.show("old");
    assert_eq!(
        (column(&session["turns"], "content"), &session["project"]),
        (vec!["Fix".into(), "Done".into()], &json!("/work/my_app.v2"))
    );
    assert_eq!(
        (&calls(&session)[0]["input"], &calls(&session)[0]["output"]),
        (&json!({"path": "a.py"}), &json!("  pass"))
    );
    assert_survives_damage(&home);
    assert_outlives(&home, ".cursor");
}

#[test]
fn the_editors_chats_are_read_but_not_resumed() {
    let home = Home::new();
    home.install_echo("cursor-agent");
    let settings = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" };
    let database =
        Connection::open(home.folder(&format!("{settings}/Cursor/User/globalStorage")) + "/state.vscdb").unwrap();
    database.execute_batch("CREATE TABLE cursorDiskKV(key TEXT UNIQUE, value BLOB)").unwrap();
    for (key, value) in [
        ("composerData:a", json!({"name": "Edited", "createdAt": 1_772_359_200_000_u64, "blobEncryptionKey": "hush"})),
        ("login", json!("hush")),
        ("bubbleId:a:z", json!({"type": 1, "text": "Why"})),
        ("bubbleId:a:y", json!({"type": 2, "text": "Because"})),
        ("bubbleId:ab:x", json!({"type": 1, "text": "Another chat"})),
    ] {
        database.execute("INSERT INTO cursorDiskKV VALUES (?, ?)", (key, value.to_string())).unwrap();
    }
    assert_eq!((prompts(&home.show("a")), &home.show("a")["turn_count"]), (vec!["Why"], &json!(2)));
    assert!(home.run(&["resume", "a", "--dir", "."]).err.contains("cannot reopen a chat of the Cursor editor"));

    home.text(&["setup", "--yes"]);
    assert!(!archive_holds(&home, "hush") && !archive_holds(&home, "Another chat"));
    let expected = merged(home.show("a"), json!({"archived": true}));
    // The editor keeps the key of a chat that it deletes.
    for deletion in ["UPDATE cursorDiskKV SET value = NULL", "DELETE FROM cursorDiskKV"] {
        database.execute(deletion, []).unwrap();
        home.text(&["sweep"]);
        assert_eq!(home.show("a"), expected);
    }
}
