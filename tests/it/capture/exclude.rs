//! How sweeps, `doctor` and the readers serve the `exclude` setting.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::json;

use super::{CONFIG, meta, session, set_up};
use crate::fixtures::{Claude, merged};
use crate::home::Home;
use crate::opencode::Database;
use crate::populated_home::parsed;
use crate::repo::{git, read};

const EXCLUDE: &str = "exclude = [\"~/clients\"]";

/// Writes a session that a sweep would save.
fn write_session_in(home: &Home, id: &str, directory: &str) {
    let rows = session(id, 3, 0).rows.into_iter().map(|row| merged(row, json!({"cwd": directory})));
    home.write_lines(&format!(".claude/projects/p/{id}.jsonl"), &rows.collect::<Vec<_>>());
}

#[test]
fn doctor_warns_of_an_entry_that_matches_nothing() {
    let home = Home::new();
    home.folder("clients");
    home.write(CONFIG, "exclude = [\"~/clients\", \"~/cleints\"]");
    let table = home.run(&["doctor"]);
    let json = home.run(&["doctor", "--format", "json"]);
    for (code, text) in [(table.code, &table.out), (json.code, &json.err)] {
        assert!(code == 0 && text.contains("entry \"~/cleints\" matches no folder"), "{text}");
        assert!(!text.contains("~/clients"), "{text}");
    }
    assert!(parsed(&json.out).is_array());
}

#[test]
fn doctor_shows_a_model_no_excluded_session_and_no_secret() {
    let secret = format!("ghp_{}", "aB3d".repeat(9));
    let home = set_up("");
    home.text(&["sweep"]);
    Claude::new("open").prompt("Go").write(&home);
    Claude::new("private").within(&home.folder("clients/acme")).prompt("Go").write(&home);
    home.write(&format!(".claude/projects/-clients-acme/{secret}.jsonl"), "{broken\n");
    let report = |flags: &[&str]| home.json(&[&["doctor", "--cli", "claude"], flags].concat())[0].clone();
    assert!(report(&[])["damaged"][0]["path"].as_str().unwrap().contains(&secret));
    let redacted = report(&["--redact"]);
    assert!(redacted["damaged"][0].to_string().contains("acme") && !redacted.to_string().contains(&secret));

    home.write(CONFIG, EXCLUDE);
    assert_eq!(report(&[])["sessions"], 2);
    let redacted = report(&["--redact"]);
    assert_eq!(
        [&redacted["sessions"], &redacted["withheld"], &redacted["damaged"]],
        [&json!(1), &json!(1), &json!([])]
    );

    // The archive cannot list this folder either, and its error names the folder too.
    symlink("acme-loop", home.path.join(".claude/projects/acme-loop")).unwrap();
    assert!(home.run(&["doctor"]).err.contains("acme-loop"));
    let doctor = home.run(&["doctor", "--redact"]);
    assert!(doctor.code == 1 && doctor.out.contains("2 files could not be read whole"), "{}", doctor.out);
    assert!(!doctor.out.contains("acme") && !doctor.err.contains("acme"), "{}{}", doctor.out, doctor.err);
}

#[test]
fn a_sweep_remembers_worktrees_before_anything_is_excluded() {
    let home = set_up("[capture]\nmin_prompts = 100");
    let checkout = home.folder("clients/acme");
    git(Path::new(&checkout), &["init", "-q", "-b", "main"]);
    git(Path::new(&checkout), &["commit", "-q", "--allow-empty", "-m", "first"]);
    git(Path::new(&checkout), &["worktree", "add", "-q", "--detach", "../../tree"]);
    write_session_in(&home, "private", &home.folder("tree"));
    write_session_in(&home, "open", &home.folder("shop"));
    home.text(&["sweep"]);
    git(Path::new(&checkout), &["worktree", "remove", "../../tree"]);

    home.write(CONFIG, EXCLUDE);
    home.text(&["sweep"]);
    assert!(meta(&home, "private").is_empty() && !meta(&home, "open").is_empty());
}

#[test]
fn a_session_in_an_unreadable_folder_is_skipped_until_it_can_be_read() {
    let home = set_up(EXCLUDE);
    let folder = home.folder("tree");
    // Root can read any folder, but nobody can follow a link to itself.
    symlink(".git", home.path.join("tree/.git")).unwrap();
    write_session_in(&home, "unknown", &folder);
    home.text(&["sweep"]);
    home.text(&["sweep"]);
    let reason = format!("the folder {folder} cannot be read");
    assert_eq!(meta(&home, "unknown"), "");
    assert_eq!(read(&home.path, ".local/state/everywhere/log").matches(&reason).count(), 1);
    let doctor = home.run(&["doctor"]);
    assert!(doctor.code == 1 && doctor.err.contains(&reason), "{}", doctor.err);
    assert!(!home.run(&["doctor", "--redact"]).err.contains(&folder));

    fs::remove_file(home.path.join("tree/.git")).unwrap();
    home.text(&["sweep"]);
    assert_ne!(meta(&home, "unknown"), "");
    home.text(&["doctor"]);
}

#[test]
fn a_change_of_directory_counts_in_every_reader_that_records_one() {
    let home = Home::new();
    let acme = home.folder("clients/acme");
    let shop = home.folder("shop");
    home.write(CONFIG, EXCLUDE);

    let database = Database::new(&home);
    for (id, directory) in [("ses_moved", &acme), ("ses_open", &shop)] {
        database.session(id, None, 0);
        database.exchange(id, 1, id, &[json!({"type": "text", "text": "Ok"})]);
        let update = "UPDATE message SET data = json_set(data, '$.path.cwd', ?) WHERE id = ? || '-2'";
        database.0.execute(update, [directory, id]).unwrap();
    }

    // Copilot's project is the latest directory, but this path was relative to the first.
    let call = json!({"toolCallId": "c", "name": "bash", "arguments": {"command": "cat ../clients/acme/a.md"}});
    let events = [
        json!({"type": "session.start", "data": {"context": {"cwd": shop}}}),
        json!({"type": "user.message", "data": {"content": "Go"}}),
        json!({"type": "assistant.message", "data": {"toolRequests": [call]}}),
        json!({"type": "session.context_changed", "data": {"cwd": "/work/elsewhere"}}),
    ];
    home.write_lines(".copilot/session-state/copilot/events.jsonl", &events);

    let brain = ".gemini/antigravity-cli/brain/agy/.system_generated/logs/transcript.jsonl";
    home.write_lines(brain, &[crate::antigravity::prompt("Go")]);
    let typed =
        [&shop, &acme].map(|workspace| json!({"display": "Go", "conversationId": "agy", "workspace": workspace}));
    home.write_lines(".gemini/antigravity-cli/history.jsonl", &typed);

    assert_eq!(home.listed(&["--all"]).len(), 4);
    assert_eq!(home.listed(&["--all", "--redact"]), ["ses_open"]);
}
