use serde_json::{Value, json};

use crate::archive::assert_outlives;
use crate::home::{Home, calls, failures, prompts};
use crate::properties::assert_survives_damage;

fn step(kind: &str, fields: Value) -> Value {
    json!({kind: fields, "status": "done", "type": kind})
}

#[test]
fn a_transcript_is_read_and_can_be_handed_over_but_not_resumed() {
    let home = Home::new();
    for name in ["windsurf", "claude"] {
        home.install_echo(name);
    }
    let steps = [
        step("user_input", json!({"user_response": "Fix it"})),
        step("code_action", json!({"path": "file:///work/a%20b.py", "original_content": "x", "new_content": "y"})),
        step("run_command", json!({"command": "make", "cwd": home.path, "exit_code": 2, "output": "No rule"})),
        step("invented_later", json!({"what": "ever"})),
    ];
    home.write_lines(".windsurf/transcripts/a.jsonl", &steps);
    let session = home.show("a");
    assert_eq!((prompts(&session), failures(&session)), (vec!["Fix it"], vec![false, true, false]));
    assert_eq!(
        (&calls(&session)[0]["input"]["path"], &calls(&session)[1]["output"]),
        (&json!("/work/a b.py"), &json!("No rule"))
    );
    let handed = home.json(&["resume", "a", "--cli", "claude", "--no-launch"]);
    for arguments in [&["resume", "a"][..], &["resume", handed["id"].as_str().unwrap(), "--cli", "windsurf"]] {
        let refused = home.run(arguments);
        assert!(refused.code == 1 && refused.err.contains("Windsurf has no command that resumes"), "{}", refused.err);
    }
    assert_survives_damage(&home);
    assert_outlives(&home, ".windsurf");
}

#[test]
fn doctor_counts_encrypted_conversations_and_gives_the_hook() {
    let home = Home::new();
    home.write(".codeium/windsurf/cascade/a.pb", [0xff; 40]);
    let report = home.text(&["doctor"]);
    assert!(
        report.contains("are not listed: 1") && report.contains("post_cascade_response_with_transcript"),
        "{report}"
    );
    assert!(home.listed(&[]).is_empty());
}
