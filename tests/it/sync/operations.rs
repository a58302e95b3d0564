//! A git operation that the user has begun in the memory repo is theirs to finish.

use super::{INSIGHTS, converge, machines};
use crate::home::Home;
use crate::memory::session;
use crate::repo::{append, assert_never_received, assert_sound, git, read, try_git};

fn commit_note(home: &Home, note: &str) {
    append(&home.repo(), INSIGHTS, &format!("- {note}.\n"));
    git(&home.repo(), &["commit", "-qam", note]);
}

/// Leaves the second machine as the old plugin did: in a stopped rebase, with a later commit on top.
fn plugin_wreck() -> [Home; 2] {
    let homes = machines::<2>();
    commit_note(&homes[0], "Pushed");
    homes[0].text(&["sync"]);
    commit_note(&homes[1], "Conflicting");
    assert!(!try_git(&homes[1].repo(), &["pull", "--rebase", "--autostash", "origin", "main"]).status.success());
    commit_note(&homes[1], "Detached");
    homes
}

#[test]
fn a_note_that_a_paused_rebase_dropped_is_never_pushed() {
    let [home] = machines();
    let repo = home.repo();
    session("first").write(&home);
    commit_note(&home, "The private walrus");
    let editor = home.script("editor", "echo break > \"$1\"");
    git(&repo, &["-c", &format!("sequence.editor={editor}"), "rebase", "-i", "HEAD^"]);

    for arguments in [&["sync"][..], &["save", "first"]] {
        let error = home.failure(arguments);
        assert!(error.contains("`git rebase` is in progress") && error.contains("--continue"), "{error}");
    }
    assert!(home.repo_problems().contains("`git rebase` is in progress"));
    assert!(home.run(&["setup", "--yes"]).err.contains("`git rebase` is in progress"));
    home.run(&["sweep"]);

    git(&repo, &["rebase", "--continue"]);
    home.save("first");
    home.text(&["sync"]);
    assert_never_received(&home.remote(), &["walrus"]);
    assert_sound(&repo);
}

#[test]
fn no_model_is_asked_for_a_summary_that_cannot_be_saved() {
    let [mut home] = machines();
    let summarizer = home.script("summarize", "touch \"$HOME/asked\"");
    home.variables.push(("EVERYWHERE_SUMMARIZER", summarizer.into()));
    session("first").write(&home);
    git(&home.repo(), &["checkout", "-q", "--detach"]);
    assert!(home.failure(&["save", "first"]).contains("HEAD is detached"));
    assert!(!home.path.join("asked").exists());
}

#[test]
fn every_other_stopped_operation_is_left_as_it_is() {
    let [home] = machines();
    let repo = home.repo();
    git(&repo, &["checkout", "-qb", "side"]);
    commit_note(&home, "Side");
    git(&repo, &["checkout", "-q", "main"]);
    commit_note(&home, "One");
    commit_note(&home, "Two");
    for (start, end) in [
        (["merge", "side"], "--abort"),
        (["cherry-pick", "side"], "--abort"),
        (["revert", "HEAD^"], "--abort"),
        (["bisect", "start"], "reset"),
    ] {
        try_git(&repo, &start);
        let status = git(&repo, &["status"]);
        assert!(home.failure(&["sync"]).contains(&format!("`git {}` is in progress", start[0])));
        assert_eq!(git(&repo, &["status"]), status);
        git(&repo, &[start[0], end]);
    }
    assert_eq!(home.json(&["sync"])["pushed"], 2);
}

#[test]
fn a_detached_head_stops_a_save_and_is_repaired_onto_its_own_branch() {
    let home = Home::with_git();
    for id in ["first", "second", "third"] {
        session(id).write(&home);
    }
    home.save("first");
    git(&home.repo(), &["branch", "-m", "master"]);
    let second = home.save("second");
    git(&home.repo(), &["checkout", "-q", "HEAD^"]);
    assert!(home.failure(&["save", "third"]).contains("HEAD is detached"));

    home.text(&["sync", "--repair"]);
    assert!(home.save("third").exists() && second.exists());
    assert_eq!(git(&home.repo(), &["branch"]), "* master\n");
}

#[test]
fn the_old_plugins_wreck_is_repaired_only_once_setup_has_asked() {
    let homes = plugin_wreck();
    assert!(homes[1].failure(&["sync"]).contains("sync --repair"));
    assert!(homes[1].answer("y\nn\n", &["setup"]).err.contains("Repair it?"));
    assert!(homes[1].repo().join(".git/rebase-merge").exists());

    assert!(homes[1].answer("y\ny\n", &["setup"]).err.contains("Repaired it"));
    converge(&homes);
    let notes = read(&homes[0].repo(), INSIGHTS);
    assert!(["Pushed", "Conflicting", "Detached"].iter().all(|note| notes.contains(note)), "{notes}");
}

#[test]
fn a_session_is_forgotten_during_an_operation_and_its_record_goes_afterward() {
    let [home] = machines();
    session("secret").prompt("About the walrus").reply("Yes.").write(&home);
    let record = home.save("secret");
    git(&home.repo(), &["checkout", "-q", "--detach"]);
    assert!(home.failure(&["forget", "secret", "--yes"]).contains("its record stays until"));
    assert_eq!(home.listed(&[]), [""; 0]);

    git(&home.repo(), &["checkout", "-q", "main"]);
    home.text(&["sync"]);
    assert!(!record.exists());
    assert_never_received(&home.remote(), &["walrus"]);
}
