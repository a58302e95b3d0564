//! History that the user has rewritten to take something out of it.

use super::{INSIGHTS, converge, machines};
use crate::fixtures::Claude;
use crate::home::Home;
use crate::memory::session;
use crate::repo::{append, git, read, whole_history};

/// Both machines have a private note and a private record. Also returns the commit before those.
fn two_with_a_mistake() -> ([Home; 2], String) {
    let homes = machines::<2>();
    session("kept").write(&homes[0]);
    homes[0].save("kept");
    let clean = git(&homes[0].repo(), &["rev-parse", "HEAD"]).trim().to_owned();
    Claude::new("secret").prompt("Hide the walrus").reply("Done.").write(&homes[0]);
    homes[0].save("secret");
    append(&homes[0].repo(), INSIGHTS, "- The walrus.\n");
    converge(&homes);
    (homes, clean)
}

fn force_push(home: &Home, commit: &str) {
    git(&home.repo(), &["reset", "-q", "--hard", commit]);
    git(&home.repo(), &["push", "-q", "--force", "origin", "main"]);
}

#[test]
fn the_old_history_is_not_pushed_back_and_adopting_the_new_one_keeps_local_work() {
    let (homes, clean) = two_with_a_mistake();
    session("local").write(&homes[1]);
    homes[1].save("local");
    append(&homes[1].repo(), INSIGHTS, "- The okapi.\n");
    force_push(&homes[0], &clean);
    for _ in 0..2 {
        assert!(homes[1].failure(&["sync"]).contains("--adopt-remote"));
    }
    assert!(homes[1].repo_problems().contains("history was rewritten"));

    assert_eq!(homes[1].json(&["sync", "--adopt-remote"])["withheld"], 1);
    converge(&homes);
    let history = whole_history(&homes[0].remote());
    assert!(!history.contains("walrus") && !whole_history(&homes[1].repo()).contains("walrus"), "{history}");
    assert!(read(&homes[0].repo(), INSIGHTS).contains("okapi"));
    assert!(history.contains("local/summary.md") && history.contains("kept/summary.md"), "{history}");
    assert_eq!(homes[1].repo_problems(), "");
}

#[test]
fn a_rewrite_is_noticed_after_a_fetch_by_hand_and_in_a_repo_of_an_earlier_release() {
    let (homes, clean) = two_with_a_mistake();
    force_push(&homes[0], &clean);
    git(&homes[1].repo(), &["update-ref", "-d", "refs/everywhere/synced/main"]);
    git(&homes[1].repo(), &["fetch", "-q"]);
    assert!(homes[1].failure(&["sync"]).contains("history was rewritten"));
}

#[test]
fn a_history_that_was_begun_anew_is_adopted() {
    let (homes, clean) = two_with_a_mistake();
    session("local").write(&homes[1]);
    homes[1].save("local");
    let root = git(&homes[0].repo(), &["commit-tree", "-m", "Start over", &format!("{clean}^{{tree}}")]);
    force_push(&homes[0], root.trim());
    assert!(homes[1].failure(&["sync"]).contains("history was rewritten"));
    homes[1].text(&["sync", "--adopt-remote"]);
    converge(&homes);
    let history = whole_history(&homes[0].remote());
    assert!(!history.contains("walrus") && history.contains("local/summary.md"), "{history}");
}

#[test]
fn a_pushed_commit_that_was_dropped_here_is_not_merged_back_unasked() {
    let [home] = machines();
    append(&home.repo(), INSIGHTS, "- The walrus.\n");
    git(&home.repo(), &["commit", "-qam", "A note"]);
    git(&home.repo(), &["push", "-q", "origin", "main"]);
    git(&home.repo(), &["reset", "-q", "--hard", "HEAD^"]);
    assert!(home.failure(&["sync"]).contains("git push --force-with-lease"));
    assert!(!read(&home.repo(), INSIGHTS).contains("walrus"));

    home.text(&["sync", "--adopt-remote"]);
    assert!(read(&home.repo(), INSIGHTS).contains("walrus"));
    assert_eq!(home.text(&["sync"]), "In sync.\n");
}

#[test]
fn moving_to_an_empty_remote_brings_the_whole_history() {
    let (homes, _) = two_with_a_mistake();
    git(&homes[0].repo(), &["remote", "set-url", "origin", &homes[1].bare()]);
    homes[0].text(&["sync"]);
    assert_eq!(whole_history(&homes[1].remote()), whole_history(&homes[0].remote()));
}
