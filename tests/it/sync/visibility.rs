//! The check that a remote is private. A stand-in for `git` plays the host, so nothing here reaches a network.

use crate::home::Home;
use crate::repo::git;

const URL: &str = "git@work:me/memory.git";
const PUBLIC: &str = "exit 0";
const PRIVATE: &str = "echo \"fatal: could not read Username for 'https://example.com'\" >&2; exit 128";
const UNREACHABLE: &str = "echo 'fatal: unable to access: Connection timed out' >&2; exit 128";

/// A machine on which `work` is an SSH alias, and the host gives a stranger this answer.
fn machine(answer: &str) -> Home {
    let home = Home::new();
    home.bare();
    home.install("ssh", "echo hostname example.com");
    answer_strangers(&home, answer);
    home
}

fn answer_strangers(home: &Home, answer: &str) {
    let redirect = format!("url.{}.insteadOf={URL}", home.remote().display());
    let script = format!(
        r#"case "$1 $2" in
"ls-remote --") [ "$3" = https://example.com/me/memory.git ] || exit 99; {answer} ;;
fetch*|push*) exec git -c '{redirect}' "$@" ;;
*) exec git "$@" ;;
esac"#
    );
    home.script("bin/git", &script);
}

#[test]
fn a_public_remote_behind_an_ssh_alias_is_refused() {
    let home = machine(PUBLIC);
    for flags in [&[][..], &["--assume-private"]] {
        assert!(home.failure(&[&["sync", "--remote", URL], flags].concat()).contains("anybody can read"));
    }
    answer_strangers(&home, PRIVATE);
    assert_eq!(home.json(&["sync", "--remote", URL])["pushed"], 1);
}

#[test]
fn a_check_that_gets_no_answer_does_not_pass() {
    let home = machine(UNREACHABLE);
    let error = home.failure(&["sync", "--remote", URL]);
    assert!(error.contains("timed out") && error.contains("--assume-private"), "{error}");
    assert_eq!(git(&home.remote(), &["for-each-ref"]), "");
    assert_eq!(home.json(&["sync", "--remote", URL, "--assume-private"])["pushed"], 1);
    assert_eq!(home.text(&["sync", "--remote", URL]), "In sync.\n");

    // An earlier release left no note of the remotes that it had synced with.
    git(&home.repo(), &["config", "--remove-section", "everywhere"]);
    assert_eq!(home.text(&["sync"]), "In sync.\n");
}

#[test]
fn a_remote_that_was_added_with_git_is_checked_before_the_first_push() {
    let home = machine(PUBLIC);
    home.text(&["setup", "--yes"]);
    git(&home.repo(), &["remote", "add", "origin", URL]);
    assert!(home.failure(&["sync"]).contains("anybody can read"));
    assert_eq!(git(&home.remote(), &["for-each-ref"]), "");
}
