//! The folder `written-by-0.2.1` is an archive store as that release left it, without the two files that depend on the
//! home folder. It has a session with a side file, and one whose file was filled with zeros between two sweeps.

use std::fs;
use std::path::Path;

use everywhere::model::session::path_digest;
use serde_json::json;

use super::ARCHIVE;
use crate::home::{Home, prompts};

fn copy_folder(from: &Path, home: &Home, to: &str) {
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let to = format!("{to}/{}", entry.file_name().to_str().unwrap());
        if entry.path().is_dir() {
            copy_folder(&entry.path(), home, &to);
        } else {
            home.write(&to, fs::read(entry.path()).unwrap());
        }
    }
}

#[test]
fn an_archive_of_the_previous_release_opens_whole() {
    let home = Home::new();
    home.install_echo("claude");
    let root = home.folder(".claude");
    let archive_store = format!("{ARCHIVE}/claude-{}", &path_digest(&root)[..12]);
    copy_folder(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/archive/written-by-0.2.1"),
        &home,
        &archive_store,
    );
    let label = json!({"format_version": 1, "root": root, "configured": false});
    home.write(&format!("{archive_store}/store.json"), label.to_string());
    home.write(".claude/projects/p/zeroed.jsonl", [0; 200]);

    for command in [&["setup", "--yes"][..], &["sweep"], &["doctor"], &["index", "--rebuild"]] {
        assert_eq!(home.found("walrus"), ["deleted"]);
        assert_eq!(prompts(&home.show("zeroed")), ["Find the narwhal"]);
        home.text(command);
    }
    assert!(home.text(&["resume", "deleted", "--dir", "."]).contains("--resume deleted"));
    assert_eq!(fs::read(home.path.join(".claude/projects/p/deleted/tool-results/big.txt")).unwrap(), b"a walrus");
}
