//! Filters, hooks, signing and the other things that users set up in git.

use std::fs;

use super::{INSIGHTS, converge, machines};
use crate::fixtures::Claude;
use crate::home::Home;
use crate::memory::{session, session_in};
use crate::repo::{append, assert_never_received, assert_sound, git, read, try_git, whole_history};
use crate::terminal::Terminal;

const ATTRIBUTES: &str = "*.md filter=crypt\n*.yaml filter=crypt\n";

fn walrus(id: &str) -> Claude {
    Claude::new(id).prompt("Hide the walrus").reply("The walrus is hidden.")
}

/// Sets up a filter that behaves like git-crypt's: it marks what it has encrypted, and passes anything else through.
fn unlock(home: &Home) {
    let clean = home.script("clean", "echo ENCRYPTED; tr a-z n-za-m");
    let smudge = r#"read -r first; if [ "$first" = ENCRYPTED ]; then tr a-z n-za-m; else echo "$first"; cat; fi"#;
    git(&home.repo(), &["config", "filter.crypt.clean", &clean]);
    git(&home.repo(), &["config", "filter.crypt.smudge", &home.script("smudge", smudge)]);
}

#[test]
fn records_notes_and_merges_go_through_the_filter() {
    let homes = machines::<2>();
    for home in &homes {
        unlock(home);
    }
    // This one is committed before there is a filter, and is pushed afterward.
    walrus("early").write(&homes[0]);
    homes[0].save("early");
    homes[0].write("agent-memory/.gitattributes", ATTRIBUTES);
    for home in &homes {
        home.text(&["sync"]);
    }
    for (home, id) in homes.iter().zip(["first", "second"]) {
        walrus(id).write(home);
        home.save(id);
        append(&home.repo(), INSIGHTS, &format!("- The {id} walrus.\n"));
    }
    converge(&homes);
    assert_never_received(&homes[0].remote(), &["walrus"]);
    let notes = read(&homes[1].repo(), INSIGHTS);
    assert!(notes.contains("first walrus") && notes.contains("second walrus"), "{notes}");
    assert_eq!(homes[1].found("walrus").len(), 3);
    assert_eq!(homes[1].text(&["sync"]), "In sync.\n");
}

#[test]
fn a_save_is_refused_if_its_filter_is_unknown_or_fails() {
    let [home] = machines();
    home.write("agent-memory/.gitattributes", ATTRIBUTES);
    git(&home.repo(), &["add", "."]);
    git(&home.repo(), &["commit", "-qm", "Encrypt"]);
    walrus("first").write(&home);
    assert!(home.failure(&["save", "first"]).contains("`crypt`, which is not set up"));
    unlock(&home);
    home.script("clean", "exit 1");
    assert!(home.failure(&["save", "first"]).contains("`crypt` did not work"));
    assert!(!whole_history(&home.repo()).contains("walrus") && !home.repo().join("projects").exists());
}

#[test]
fn nothing_is_written_into_a_locked_repo() {
    let [home] = machines();
    walrus("first").write(&home);
    home.write("agent-memory/.gitattributes", "*.jsonl filter=crypt\n");
    let log = home.write("agent-memory/forgotten.jsonl", "ENCRYPTED");
    assert!(home.failure(&["forget", "first", "--yes"]).contains("git-crypt unlock"));
    assert!(home.failure(&["sync"]).contains("git-crypt unlock"));
    assert_eq!(fs::read_to_string(log).unwrap(), "ENCRYPTED");
}

#[test]
fn a_pre_commit_hook_refuses_one_record_and_lets_the_next_through() {
    let [home] = machines();
    let scan = "if git diff --cached | grep -q walrus; then echo 'secret found'; exit 1; fi";
    home.script("hooks/pre-commit", scan);
    home.write(".gitconfig", "[core]\nhooksPath = ~/hooks\n");
    walrus("secret").write(&home);
    let error = home.failure(&["save", "secret"]);
    assert!(error.contains("pre-commit hook") && error.contains("secret found"), "{error}");
    assert_sound(&home.repo());

    session("other").write(&home);
    home.save("other");
    assert_eq!(home.json(&["sync"])["pushed"], 1);
    append(&home.repo(), INSIGHTS, "- The walrus.\n");
    assert!(home.failure(&["sync"]).contains("secret found"));
    assert!(read(&home.repo(), INSIGHTS).contains("walrus"));
    assert_never_received(&home.remote(), &["walrus"]);
}

#[test]
fn commits_are_signed_and_one_that_would_have_needed_a_prompt_is_signed_before_the_push() {
    let homes = machines::<2>();
    let signer = r#"case "$*" in *"--pinentry-mode loopback"*) ;; *) touch "$HOME/prompted" ;; esac
cat > /dev/null
[ -e "$HOME/locked" ] && exit 2
printf '\n[GNUPG:] SIG_CREATED \n' >&2
printf -- '-----BEGIN PGP SIGNATURE-----\n\nsigned\n-----END PGP SIGNATURE-----\n'"#;
    let home = &homes[0];
    home.write(".gitconfig", format!("[commit]\ngpgsign = true\n[gpg]\nprogram = {}\n", home.script("gpg", signer)));
    let is_signed = |commit| git(&home.repo(), &["cat-file", "commit", commit]).contains("gpgsig");
    session("first").write(home);
    home.save("first");
    assert!(is_signed("HEAD"));

    let locked = home.write("locked", "");
    session("second").write(home);
    home.save("second");
    assert!(!is_signed("HEAD"));
    fs::remove_file(locked).unwrap();
    append(&homes[1].repo(), INSIGHTS, "- Theirs.\n");
    homes[1].text(&["sync"]);
    converge(&homes);
    assert!(["HEAD", "HEAD^", "HEAD^^"].into_iter().all(is_signed) && !home.path.join("prompted").exists());
}

#[test]
fn a_plain_save_starts_no_git() {
    let home = Home::new();
    home.install("git", "touch \"$HOME/started\"");
    home.write(".gitconfig", "[filter \"lfs\"]\nclean = git-lfs clean -- %f\n");
    session("first").write(&home);
    home.save("first");
    assert!(!home.path.join("started").exists());
}

#[test]
fn a_remote_is_known_by_the_url_that_the_user_gave() {
    let home = Home::with_git();
    home.bare();
    home.write(".gitconfig", format!("[url \"{}/\"]\ninsteadOf = /short/\n", home.path.display()));
    assert_eq!(home.json(&["sync", "--remote", "/short/remote.git"])["pushed"], 1);
    assert_eq!(home.text(&["sync", "--remote", "/short/remote.git"]), "In sync.\n");
}

#[test]
fn a_split_or_sparse_index_stops_nothing() {
    for setting in [&["update-index", "--split-index"][..], &["sparse-checkout", "set", "--sparse-index", "global"]] {
        let homes = machines::<2>();
        for (id, project) in [("first", "/work/shop"), ("blog", "/work/blog")] {
            session_in(id, project).write(&homes[0]);
            homes[0].save(id);
        }
        converge(&homes);
        git(&homes[0].repo(), setting);
        for (home, id) in homes.iter().zip(["second", "third"]) {
            session(id).write(home);
            home.save(id);
            append(&home.repo(), INSIGHTS, &format!("- The {id}.\n"));
        }
        converge(&homes);
        assert_eq!(homes[1].listed(&[]).len(), 4, "{setting:?}");
        assert_eq!(read(&homes[1].repo(), "INDEX.md").matches("PROJECT.md").count(), 2);
        let list = read(&homes[1].save("third"), "../../PROJECT.md");
        assert_eq!(list.matches("summary.md").count(), 3, "{list}");
    }
}

#[test]
fn a_sha256_remote_is_joined_with_the_history_so_far() {
    let homes = [Home::with_git(), Home::with_git()];
    git(&homes[0].path, &["init", "-q", "--bare", "--initial-branch=main", "--object-format=sha256", "remote.git"]);
    for (home, id) in homes.iter().zip(["first", "second"]) {
        session(id).write(home);
        home.save(id);
        home.text(&["sync", "--remote", &homes[0].folder("remote.git")]);
    }
    converge(&homes);
    assert_eq!(homes[0].listed(&[]).len(), 2);
    assert_eq!(git(&homes[0].remote(), &["log", "--oneline"]).matches("session: ").count(), 2);
}

/// `None` if the installed git is older than 2.45, which brought reftable.
fn with_reftable() -> Option<Home> {
    let home = Home::with_git();
    let arguments = ["init", "-q", "--initial-branch=main", "--ref-format=reftable", "agent-memory"];
    try_git(&home.path, &arguments).status.success().then_some(home)
}

#[test]
fn a_reftable_lock_that_a_kill_left_is_cleared() {
    let Some(home) = with_reftable() else { return };
    home.text(&["sync", "--remote", &home.bare()]);
    home.write("agent-memory/.git/reftable/tables.list.lock", "");
    home.write("agent-memory/.git/everywhere-writing", "held");
    session("first").write(&home);
    home.save("first");
    assert_eq!(home.json(&["sync"])["pushed"], 1);
    assert_sound(&home.repo());
}

#[test]
fn the_browser_follows_the_commits_of_a_reftable_repo() {
    let Some(home) = with_reftable() else { return };
    let [other] = machines();
    home.text(&["sync", "--remote", &other.folder("remote.git")]);
    session("own").write(&home);
    let mut terminal = Terminal::start(&home, &[]);
    terminal.shows("1 session");
    walrus("first").write(&other);
    other.save("first");
    other.text(&["sync"]);
    git(&home.repo(), &["pull", "-q", "origin", "main"]);
    terminal.shows("Hide the walrus");
}
