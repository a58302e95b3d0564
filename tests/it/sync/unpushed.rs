//! What was forgotten or excluded before it was pushed is never pushed.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::time::Instant;

use super::{INSIGHTS, converge, machines};
use crate::fixtures::Claude;
use crate::home::Home;
use crate::kills::kill_within;
use crate::memory::session;
use crate::repo::{append, assert_never_received, assert_sound, git, read, whole_history};
use crate::rng::{self, Rng};

const CONFIG: &str = ".config/everywhere/config.toml";
const SHARING: &str = "share_conversations = true\n";
const EXCLUDING: &str = "share_conversations = true\nexclude = [\"~/acme\"]\n";

/// A session whose headline, conversation and project all say what it is about.
fn secret(home: &Home) -> Claude {
    Claude::new("secret").within(&home.folder("acme")).prompt("Hide the walrus").reply("The walrus is hidden.")
}

/// Saves the secret session twice, and hands it off, between work of the user's own. Returns the record's folder.
fn save_among_other_work(home: &Home) -> PathBuf {
    home.write(CONFIG, SHARING);
    home.install_echo("codex");
    secret(home).write(home);
    home.save("secret");
    append(&home.repo(), INSIGHTS, "- The okapi.\n");
    git(&home.repo(), &["commit", "-qam", "My own commit"]);
    session("other").write(home);
    home.save("other");
    home.text(&["resume", "secret", "--cli", "codex", "--no-launch"]);
    secret(home).prompt("More of the walrus").reply("Done.").write(home);
    let record = home.save("secret");
    append(&home.repo(), INSIGHTS, "- The tapir.\n");
    assert!(git(&home.repo(), &["ls-files"]).contains("lineage/"));
    record
}

#[track_caller]
fn assert_only_other_work_arrived(home: &Home) {
    assert_never_received(&home.remote(), &["walrus", "acme", "segments"]);
    let history = whole_history(&home.remote());
    for part in ["okapi", "tapir", "My own commit", "Author: Dev", "other/summary.md", "other/conversation-001"] {
        assert!(history.contains(part), "{part} is not in {history}");
    }
    assert_sound(&home.repo());
}

#[test]
fn nothing_of_a_forgotten_session_is_pushed() {
    let [home] = machines();
    save_among_other_work(&home);
    home.text(&["forget", "secret", "--yes"]);
    // The user's own push is safe too.
    git(&home.repo(), &["push", "-q", "origin", "main"]);
    home.text(&["sync"]);
    assert_only_other_work_arrived(&home);
}

#[test]
fn a_machine_that_forgets_before_it_has_a_remote_brings_nothing_along() {
    let homes = [Home::with_git(), Home::with_git()];
    let remote = homes[0].bare();
    homes[1].text(&["sync", "--remote", &remote]);
    save_among_other_work(&homes[0]);
    homes[0].text(&["forget", "secret", "--yes"]);
    homes[0].text(&["sync", "--remote", &remote]);
    converge(&homes);
    assert_only_other_work_arrived(&homes[0]);
}

#[test]
fn a_new_exclude_withholds_the_record_and_taking_it_back_loses_nothing() {
    let homes = machines::<2>();
    let record = save_among_other_work(&homes[0]);
    session("elsewhere").write(&homes[1]);
    homes[1].save("elsewhere");
    homes[1].text(&["sync"]);
    append(&record, "decisions.md", "- My walrus.\n");
    homes[0].write(CONFIG, EXCLUDING);
    assert!(homes[0].text(&["sync"]).contains("records withheld: 1"));
    converge(&homes);
    assert_only_other_work_arrived(&homes[0]);

    let folder = record.strip_prefix(homes[0].repo()).unwrap();
    let withheld = homes[0].path.join(".local/share/everywhere/withheld").join(folder);
    assert!(read(&withheld, "decisions.md").contains("My walrus"));
    homes[0].write(CONFIG, SHARING);
    assert_eq!(homes[0].save("secret"), record);
    homes[0].text(&["forget", "secret", "--yes"]);
    assert!(!withheld.exists());
}

#[test]
fn a_record_whose_transcript_is_gone_is_withheld_too() {
    let [home] = machines();
    let transcript = secret(&home).write(&home);
    home.save("secret");
    fs::remove_file(transcript).unwrap();
    home.write(CONFIG, EXCLUDING);
    assert_eq!(home.json(&["sync"])["withheld"], 1);
    assert_never_received(&home.remote(), &["walrus", "acme"]);
}

#[test]
fn the_pushed_version_of_an_excluded_record_stays_and_the_later_one_is_withheld() {
    let homes = machines::<2>();
    homes[0].write(CONFIG, SHARING);
    secret(&homes[0]).write(&homes[0]);
    homes[0].save("secret");
    converge(&homes);
    secret(&homes[0]).prompt("Now the penguin").reply("The penguin is gone.").write(&homes[0]);
    homes[0].save("secret");
    homes[0].write(CONFIG, EXCLUDING);
    converge(&homes);
    assert_never_received(&homes[0].remote(), &["penguin"]);
    assert_eq!(homes[1].found("walrus"), ["secret"]);
}

#[test]
fn the_push_waits_while_it_cannot_be_told_whether_a_record_is_excluded() {
    let [home] = machines();
    secret(&home).write(&home);
    let record = home.save("secret");
    home.write(CONFIG, "exclude = [\"~/client\"]");
    // Permissions do not stop root, but a link to itself does.
    let folder = home.path.join("acme");
    fs::remove_dir(&folder).unwrap();
    symlink(&folder, &folder).unwrap();
    let error = home.failure(&["sync"]);
    assert!(error.contains("nothing was pushed") && error.contains("cannot be read"), "{error}");
    assert_never_received(&home.remote(), &["walrus"]);

    fs::remove_file(folder).unwrap();
    assert_eq!(home.json(&["sync"])["pushed"], 1);
    assert!(record.exists());
}

#[test]
fn a_push_that_the_host_refused_goes_through_after_forgetting() {
    let [home] = machines();
    let scan = "read old new name\nif git log -p $old..$new | grep -qi walrus; then echo 'secret found'; exit 1; fi";
    home.script("remote.git/hooks/pre-receive", scan);
    save_among_other_work(&home);
    let error = home.failure(&["sync"]);
    assert!(error.contains("secret found") && error.contains("everywhere forget"), "{error}");
    home.text(&["forget", "secret", "--yes"]);
    home.text(&["sync"]);
    assert_only_other_work_arrived(&home);
}

#[test]
fn what_another_machine_forgot_is_not_pushed_from_here() {
    let homes = machines::<2>();
    save_among_other_work(&homes[0]);
    secret(&homes[1]).write(&homes[1]);
    homes[1].text(&["forget", "secret", "--yes"]);
    homes[1].text(&["sync"]);
    converge(&homes);
    assert_only_other_work_arrived(&homes[0]);
}

#[test]
fn the_users_notes_on_a_project_outlive_its_forgotten_record() {
    let [home] = machines();
    secret(&home).write(&home);
    let project = home.save("secret").ancestors().nth(2).unwrap().to_owned();
    let list = read(&project, "PROJECT.md").replace("summary.md)", "summary.md) ask legal");
    fs::write(project.join("PROJECT.md"), list + "Only on Mondays.\n").unwrap();
    git(&home.repo(), &["commit", "-qam", "Notes"]);
    home.text(&["forget", "secret", "--yes"]);
    home.text(&["sync"]);
    assert_never_received(&home.remote(), &["walrus"]);
    let list = read(&project, "PROJECT.md");
    assert!(list.contains("ask legal") && list.contains("Only on Mondays"), "{list}");
}

#[test]
fn a_forgotten_record_is_taken_out_under_every_name_that_it_had() {
    for steps in [0, 2] {
        let [home] = machines();
        let record = save_among_other_work(&home);
        fs::copy(record.join("summary.md"), record.join("summary.md~")).unwrap();
        let moved = record.ancestors().nth(steps).unwrap();
        fs::rename(moved, moved.with_file_name("renamed")).unwrap();
        git(&home.repo(), &["add", "-A"]);
        git(&home.repo(), &["commit", "-qm", "Tidy up"]);
        secret(&home).prompt("One more walrus").reply("Done.").prompt("Again").write(&home);
        home.save("secret");
        home.text(&["forget", "secret", "--yes"]);
        home.text(&["sync"]);
        assert_never_received(&home.remote(), &["walrus"]);
        assert_sound(&home.repo());
    }
}

#[test]
fn commits_that_the_remote_has_on_another_branch_keep_their_ids() {
    let [home] = machines();
    let repo = home.repo();
    git(&repo, &["push", "-q", "origin", "main:drafts"]);
    secret(&home).write(&home);
    home.save("secret");
    home.text(&["sync"]);
    home.text(&["forget", "secret", "--yes"]);
    home.text(&["sync"]);
    git(&repo, &["checkout", "-qb", "drafts"]);
    home.text(&["sync"]);
    assert_eq!(git(&home.remote(), &["rev-parse", "drafts"]), git(&home.remote(), &["rev-parse", "main"]));
}

#[test]
fn a_kill_while_commits_are_rewritten_leaks_and_loses_nothing() {
    let mut rng = Rng::new();
    for (config, command) in [(SHARING, &["forget", "secret", "--yes"][..]), (EXCLUDING, &["sync"])] {
        let mut span = None;
        for _ in 0..rng::rounds(3) {
            let [home] = machines();
            save_among_other_work(&home);
            home.write(CONFIG, config);
            if let Some(span) = span {
                kill_within(&home, command, span, &mut rng);
            }
            let started = Instant::now();
            home.text(command);
            span.get_or_insert(started.elapsed());
            home.text(&["sync"]);
            assert_only_other_work_arrived(&home);
        }
    }
}

#[test]
fn a_value_that_turns_out_to_be_secret_before_the_push_is_never_pushed() {
    let [home] = machines::<1>();
    home.write(CONFIG, SHARING);
    let begun = Claude::new("deploy").prompt("Name the shop.").reply("I chose qv8Lrz2TmxK4 for it.");
    begun.write(&home);
    let record = home.save("deploy");
    assert!(read(&record, "excerpts.md").contains("qv8Lrz2TmxK4"), "nothing shows yet that it is a secret");
    begun.bash("mysql -uroot -pqv8Lrz2TmxK4 shop", "ok").write(&home);

    home.text(&["sync"]);
    assert_never_received(&home.remote(), &["qv8Lrz2TmxK4"]);
    assert!(whole_history(&home.remote()).contains("I chose [REDACTED] for it."));
    assert_sound(&home.repo());
    assert_eq!(home.json(&["sync"])["pushed"], 0);
}

#[test]
fn a_conversation_is_not_pushed_once_sharing_is_turned_off() {
    let [home] = machines::<1>();
    home.write(CONFIG, SHARING);
    session("other").bash("ls", "the walrus").write(&home);
    home.save("other");
    home.write(CONFIG, "share_conversations = false");

    home.text(&["sync"]);
    assert_never_received(&home.remote(), &["walrus"]);
    assert!(git(&home.remote(), &["ls-tree", "-r", "--name-only", "main"]).contains("summary.md"));
}
