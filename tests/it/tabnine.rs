use serde_json::json;

use crate::archive::assert_outlives;
use crate::fixtures::time;
use crate::home::{Home, calls, tokens};
use crate::properties::assert_survives_damage;

pub fn write(home: &Home) {
    let call = json!({"id": "c", "name": "run_shell_command", "args": {"command": "ls"}});
    let records = [
        json!({"sessionId": "tab", "startTime": time(1, 0)}),
        json!({"id": "1", "type": "user", "content": "Go"}),
        json!({"id": "2", "type": "tabnine", "model": "m", "tokens": {"input": 10, "output": 5}, "toolCalls": [call]}),
    ];
    home.write(".tabnine/agent/tmp/shop/.project_root", home.folder("shop"));
    home.write_lines(".tabnine/agent/tmp/shop/chats/session-1.jsonl", &records);
}

#[test]
fn its_replies_are_read_like_geminis() {
    let home = Home::new();
    write(&home);
    let session = home.show("tab");
    assert_eq!((&session["cli"], tokens(&session)), (&json!("tabnine"), [10, 5, 0, 0]));
    assert_eq!(calls(&session)[0]["universal"], "shell.exec");
    assert_survives_damage(&home);
    assert_outlives(&home, ".tabnine");
}

#[test]
fn a_release_without_the_flag_is_started_bare_with_advice() {
    let home = Home::new();
    write(&home);
    home.install(
        "tabnine",
        r#"if [ "$1" = --help ]; then echo "-p, --prompt  -h, --help"; else echo "$# arguments"; fi"#,
    );
    let outcome = home.run(&["resume", "tab"]);
    assert!(outcome.out == "0 arguments\n" && outcome.err.contains("Type /resume"), "{}", outcome.err);
}
