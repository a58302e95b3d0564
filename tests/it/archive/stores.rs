//! Which stores are archived, whatever the variables and the config file of the moment say.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use serde_json::json;

use super::{ARCHIVE, shop};
use crate::home::Home;
use crate::populated_home::CONFIG;
use crate::repo::{git, read};

/// Lists a session in a store that only this one run is pointed at.
fn list_once_in_other_store(home: &mut Home, rows: &[serde_json::Value]) -> PathBuf {
    let path = home.write_lines("work/projects/p/first.jsonl", rows);
    home.variables.push(("CLAUDE_CONFIG_DIR", home.path.join("work")));
    assert_eq!(home.listed(&[]), ["first"]);
    home.variables.pop();
    path
}

#[test]
fn a_store_that_a_variable_once_named_is_archived_and_gets_the_plugin() {
    let (mut home, session) = shop();
    let path = list_once_in_other_store(&mut home, &session.rows);
    assert!(home.text(&["setup", "--yes"]).contains("add the plugin for Claude Code to ~/work too"));
    assert!(home.path.join("work/skills/everywhere/hooks/hooks.json").exists());
    fs::remove_file(path).unwrap();
    assert_eq!(home.show("first")["archived"], true);
    home.text(&["uninstall", "--yes"]);
    assert!(!home.path.join("work/skills").exists());
}

#[test]
fn a_store_that_is_first_listed_after_setup_is_archived_by_the_next_sweep() {
    let (mut home, session) = shop();
    home.text(&["setup", "--yes"]);
    let path = list_once_in_other_store(&mut home, &session.rows);
    home.text(&["index", "--rebuild"]);
    home.text(&["sweep"]);
    fs::remove_file(path).unwrap();
    assert_eq!(home.show("first")["archived"], true);
    assert!(home.text(&["doctor"]).contains("not in ~/work, where `everywhere setup` adds it"));
}

#[test]
fn a_store_that_only_an_earlier_release_listed_is_archived() {
    let (mut home, session) = shop();
    home.text(&["setup", "--yes"]);
    let path = list_once_in_other_store(&mut home, &session.rows);
    let index = crate::indexing::index_file(&home);
    fs::rename(&index, index.with_file_name("index-v6.db")).unwrap();
    home.text(&["sweep"]);
    fs::remove_file(path).unwrap();
    assert_eq!(home.show("first")["archived"], true);
}

#[test]
fn a_session_that_is_gone_and_was_not_kept_is_not_launched() {
    let (mut home, session) = shop();
    let path = list_once_in_other_store(&mut home, &session.rows);
    fs::remove_file(path).unwrap();
    let outcome = home.run(&["resume", "first"]);
    assert!(outcome.code != 0 && outcome.out.is_empty(), "{}", outcome.out);

    // While part of a store cannot be listed, the index keeps all its sessions.
    let path = session.write(&home);
    assert_eq!(home.listed(&[]), ["first"]);
    symlink("loop", home.path.join(".claude/projects/loop")).unwrap();
    fs::remove_file(path).unwrap();
    let outcome = home.run(&["resume", "first"]);
    assert!(outcome.code == 1 && outcome.out.is_empty(), "{}", outcome.out);
    assert!(outcome.err.contains("no longer in ~/.claude, and the archive has no copy"), "{}", outcome.err);
}

#[test]
fn a_store_that_cannot_be_listed_fails_doctor() {
    let (home, session) = shop();
    session.write(&home);
    home.text(&["setup", "--yes"]);
    symlink("loop", home.path.join(".claude/projects/loop")).unwrap();
    home.text(&["sweep"]);
    let doctor = home.run(&["doctor"]);
    assert!(doctor.code == 1 && doctor.err.contains("archive: cannot list"), "{}", doctor.err);
}

#[test]
fn an_error_in_the_config_file_stops_everything_but_archiving() {
    for error in ["exlude = [\"/work\"]", "limit = ", "homes = [\"relative\"]", "[capture]\nday = 1"] {
        let home = crate::capture::set_up("");
        let remote = home.bare();
        home.text(&["setup", "--yes", "--remote", &remote]);
        let commits = || [&*home.repo(), remote.as_ref()].map(|repo| git(repo, &["rev-list", "--all"]));
        let before = commits();
        let usual = crate::capture::session("usual", 3, 0).write(&home);
        let other = home.write_lines("other/projects/p/other.jsonl", &crate::capture::session("other", 3, 0).rows);
        home.write("agent-memory/global/note.md", "Not yet synced");
        home.write(CONFIG, format!("stores = {{ claude = [\"~/other\"] }}\n{error}"));
        home.text(&["sweep"]);
        assert!(commits() == before && !home.path.join("calls").exists(), "{error}");
        assert!(read(&home.path, ".local/state/everywhere/log").contains("config.toml, line"), "{error}");
        assert!(home.run(&["doctor"]).err.contains("config.toml, line"), "{error}");

        home.write(CONFIG, "stores = { claude = [\"~/other\"] }");
        for path in &[usual, other] {
            fs::remove_file(path).unwrap();
        }
        assert_eq!(["usual", "other"].map(|id| home.show(id)["archived"].clone()), [json!(true), json!(true)]);
    }
}

#[test]
fn the_archive_stays_off_in_a_config_file_with_an_error() {
    let home = crate::capture::set_up("archive = false");
    crate::capture::session("first", 3, 0).write(&home);
    for config in ["limti = 3\narchive = false", "limit = \"\narchive = false", "archve = false"] {
        home.write(CONFIG, config);
        home.text(&["sweep"]);
        assert!(!home.path.join(ARCHIVE).exists(), "{config}");
    }
}
