//! Damage to an agent's files, and damage to the archive.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::{ARCHIVE, delete, files_in, shop};
use crate::fixtures::{Claude, Codex, merged, thread, time};
use crate::home::{Home, prompts};
use crate::populated_home::parsed;

#[test]
fn a_transcript_that_lost_its_conversation_is_served_from_the_archive() {
    let preview = "<persisted-output>\nFull output saved to: /x/first/tool-results/big.txt\n</persisted-output>";
    let metadata = format!("{}\n", json!({"type": "custom-title", "customTitle": "Left", "sessionId": "first"}));
    for remains in [&[][..], &[0; 9000], metadata.as_bytes()] {
        let (home, session) = shop();
        let path = session.bash("cat big", preview).write(&home);
        home.write(".claude/projects/p/first/tool-results/big.txt", "a walrus");
        home.text(&["setup", "--yes"]);
        let expected = merged(home.show("first"), json!({"archived": true}));
        fs::write(&path, remains).unwrap();
        for command in [&["sweep"][..], &["index", "--rebuild"], &["doctor"]] {
            assert_eq!(home.show("first"), expected);
            assert_eq!(home.found("in:output \"a walrus\""), ["first"]);
            home.text(command);
        }
        let resumed = home.run(&["resume", "first"]);
        assert!(resumed.code == 0 && resumed.err.contains("so it gets a copy"), "{}", resumed.err);
        assert_eq!(fs::read(&path).unwrap(), remains);
        fs::remove_file(&path).unwrap();
        assert_eq!(home.show("first"), expected);
    }
}

#[test]
fn a_document_of_zeros_and_a_rollout_cut_to_its_header_are_served_too() {
    let home = Home::new();
    let document = home.write(".local/share/amp/threads/T-a.json", crate::amp::thread("Build").to_string());
    let base = Codex::new(1, json!({})).prompt("Shared").reply("Ok");
    let link = json!({"history_base": {"thread_id": thread(1), "end_ordinal_exclusive": base.ordinal}});
    base.write(&home);
    Codex::new(2, link).prompt("Own").reply("Ok").write(&home);
    home.text(&["setup", "--yes"]);
    fs::write(&document, vec![0; fs::read(&document).unwrap().len()]).unwrap();
    Codex::new(1, json!({})).write(&home);
    for _ in 0..2 {
        assert_eq!(prompts(&home.show("T-a")), ["Build"]);
        assert_eq!(prompts(&home.show(&thread(1))), ["Shared"]);
        assert_eq!(prompts(&home.show(&thread(2))), ["Shared", "Own"]);
        home.text(&["sweep"]);
    }
}

#[test]
fn turns_that_follow_the_zeros_are_joined_to_the_archived_ones() {
    let home = Home::new();
    let path = Claude::new("a").prompt("One").write(&home);
    home.text(&["setup", "--yes"]);
    fs::write(&path, [0; 500]).unwrap();
    home.text(&["sweep"]);
    let later = Claude::new("a").on(2).prompt("Two").with(json!({"uuid": "later", "parentUuid": "a-0"}));
    fs::write(&path, format!("{}{}\n", "\0".repeat(500), later.rows[0])).unwrap();
    home.text(&["sweep"]);
    assert_eq!(prompts(&home.show("a")), ["One", "Two"]);
    fs::write(&path, [0; 900]).unwrap();
    assert_eq!(prompts(&home.show("a")), ["One", "Two"]);
}

#[test]
fn what_the_user_edited_out_does_not_return_with_the_archived_copy() {
    let home = Home::new();
    Claude::new("a").prompt("The password is walrus").write(&home);
    home.text(&["setup", "--yes"]);
    let path = Claude::new("a").prompt("The password is out").write(&home);
    home.text(&["sweep"]);
    fs::write(&path, [0; 500]).unwrap();
    assert_eq!(prompts(&home.show("a")), ["The password is out"]);
    fs::remove_file(&path).unwrap();
    assert_eq!(prompts(&home.show("a")), ["The password is out"]);
}

/// The file of the archive that has this ending and holds this text.
fn archived_file(home: &Home, ending: &str, text: &str) -> PathBuf {
    let holds_text = |bytes: &[u8]| {
        let content = zstd::decode_all(bytes).unwrap_or_else(|_| bytes.to_vec());
        String::from_utf8_lossy(&content).contains(text)
    };
    let mut files = files_in(home, ARCHIVE).into_iter();
    files.find(|(path, bytes)| path.extension().is_some_and(|it| it == ending) && holds_text(bytes)).unwrap().0
}

#[test]
fn doctor_copies_again_what_is_damaged_or_missing() {
    let home = Home::new();
    let ids = ["flipped", "missing", "garbled", "unlisted"];
    for id in &ids {
        Claude::new(id).prompt(*id).write(&home);
    }
    home.text(&["setup", "--yes"]);
    home.text(&["sweep"]);
    fs::write(archived_file(&home, "zst", "flipped"), zstd::encode_all(&b"other"[..], 1).unwrap()).unwrap();
    fs::remove_file(archived_file(&home, "zst", "missing")).unwrap();
    fs::write(archived_file(&home, "json", "garbled"), "{").unwrap();
    fs::remove_file(archived_file(&home, "json", "unlisted")).unwrap();
    assert!(home.text(&["doctor"]).contains("found damaged or missing chunks, and copied 3 sessions again"));
    assert!(!home.text(&["doctor"]).contains("damaged"));
    delete(&home, ".claude/projects");
    for id in &ids {
        assert_eq!(prompts(&home.show(id)), [*id]);
    }
}

#[test]
fn a_sweep_repairs_the_archive_once_a_day() {
    let home = Home::new();
    let path = Claude::new("a").prompt("Walrus").write(&home);
    home.text(&["setup", "--yes"]);
    fs::remove_file(archived_file(&home, "zst", "Walrus")).unwrap();
    home.write(".local/state/everywhere/capture.json", json!({"archive_verified": 0}).to_string());
    home.text(&["sweep"]);
    fs::remove_file(path).unwrap();
    assert_eq!(prompts(&home.show("a")), ["Walrus"]);
}

#[test]
fn damage_past_repair_fails_doctor_and_a_side_file_costs_only_itself() {
    let (home, session) = shop();
    session.prompt("Last").with(json!({"timestamp": time(2, 0)})).write(&home);
    home.write(".claude/projects/p/first/tool-results/big.txt", "a walrus");
    home.text(&["setup", "--yes"]);
    home.text(&["sweep"]);
    delete(&home, ".claude/projects");
    fs::remove_file(archived_file(&home, "zst", "a walrus")).unwrap();
    let doctor = home.run(&["doctor"]);
    assert!(doctor.code == 1 && doctor.out.contains("✗ Capture"), "{}", doctor.out);
    assert!(doctor.err.contains("of the session first is not whole"), "{}", doctor.err);
    assert_eq!(prompts(&home.show("first")).last(), Some(&"Last"));
    assert_eq!(parsed(&home.text(&["resume", "first", "--no-launch", "--format", "json"]))["native_id"], "first");
}
