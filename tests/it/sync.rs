//! Several machines and one remote.

mod git_settings;
mod missing;
mod operations;
mod rewrites;
mod unpushed;
mod visibility;

use std::time::{Duration, Instant};

use crate::home::Home;
use crate::kills::kill_within;
use crate::memory::{session, session_in};
use crate::repo::{append, assert_sound, git, read, try_git};
use crate::rng::Rng;

pub const INSIGHTS: &str = "global/cross-session-insights.md";

pub fn machines<const N: usize>() -> [Home; N] {
    let homes = [(); N].map(|()| Home::with_git());
    let remote = homes[0].bare();
    for home in &homes {
        home.text(&["sync", "--remote", &remote]);
    }
    homes
}

/// Syncs each twice, and checks that all are then the same.
pub fn converge(homes: &[Home]) {
    for home in homes.iter().chain(homes) {
        home.text(&["sync"]);
    }
    for home in homes {
        assert_sound(&home.repo());
        assert_eq!(git(&home.repo(), &["rev-parse", "HEAD"]), git(&homes[0].repo(), &["rev-parse", "HEAD"]));
    }
}

#[test]
fn with_no_remote_a_sync_is_quiet() {
    let home = Home::with_git();
    session("first").write(&home);
    home.save("first");
    let outcome = home.run(&["sync"]);
    assert_eq!((outcome.code, &*outcome.out, &*outcome.err), (0, "", ""));
}

#[test]
fn a_repo_with_its_own_history_joins_a_remote() {
    let homes = [Home::with_git(), Home::with_git()];
    let remote = homes[0].bare();
    for (home, id) in homes.iter().zip(["first", "second"]) {
        session(id).write(home);
        home.save(id);
        home.text(&["sync", "--remote", &remote]);
    }
    converge(&homes);
    let project = read(&homes[0].save("first"), "../../PROJECT.md");
    assert!(project.contains("-first/summary.md") && project.contains("-second/summary.md"));
    assert_eq!(homes[0].show("second")["record"]["summary_only"], true);
    assert_eq!(homes[0].show("second")["title"], homes[1].show("second")["title"]);
}

#[test]
fn later_activity_wins_and_notes_keep_both_sides() {
    let homes = machines::<2>();
    session("shared").prompt("Later, the walrus").reply("Yes.").write(&homes[0]);
    session("shared").write(&homes[1]);
    for (home, note) in homes.iter().zip(["- Ours.\n", "- Theirs.\n"]) {
        append(&home.save("shared"), "../../PROJECT.md", note);
        append(&home.repo(), INSIGHTS, note);
    }
    append(&homes[1].save("shared"), "meta.yaml", "ticket: 7\n");
    converge(&homes);
    let record = homes[1].save("shared");
    assert!(read(&record, "meta.yaml").contains("ticket: 7"));
    assert!(read(&record, "excerpts.md").contains("walrus"));
    for text in [read(&record, "../../PROJECT.md"), read(&homes[1].repo(), INSIGHTS)] {
        assert!(text.contains("- Ours.\n") && text.contains("- Theirs.\n"), "{text}");
    }
}

#[test]
fn a_repo_left_in_mid_rebase_loses_no_commit() {
    let homes = machines::<2>();
    let repo = homes[1].repo();
    append(&homes[0].repo(), INSIGHTS, "- Pushed.\n");
    homes[0].text(&["sync"]);
    let commit = |note: &str| {
        append(&repo, INSIGHTS, note);
        git(&repo, &["commit", "-qam", note]);
        git(&repo, &["rev-parse", "HEAD"])
    };
    let mut commits = vec![commit("- Conflicting.\n"), commit("- Waiting.\n")];
    assert!(!try_git(&repo, &["pull", "--rebase", "origin", "main"]).status.success());
    commits.push(commit("- Detached.\n"));
    homes[1].text(&["sync", "--repair"]);
    converge(&homes);
    for commit in commits.iter() {
        git(&repo, &["merge-base", "--is-ancestor", commit.trim(), "HEAD"]);
    }
    let notes = read(&homes[0].repo(), INSIGHTS);
    assert!(["Pushed", "Conflicting", "Waiting", "Detached"].iter().all(|note| notes.contains(note)), "{notes}");
}

#[test]
fn a_lost_race_is_retried() {
    let homes = machines::<2>();
    for (home, id) in homes.iter().zip(["first", "second"]) {
        session(id).write(home);
        home.save(id);
    }
    let rival = format!("[ $1 = push ] && git -C '{}' push -q origin main", homes[1].repo().display());
    homes[0].install("git", &format!("PATH='{}'; {rival}; exec git \"$@\"", env!("PATH")));
    assert_eq!(homes[0].json(&["sync"])["received"], 1);
    converge(&homes);
}

#[test]
fn three_machines_converge_whatever_is_killed() {
    let mut rng = Rng::new();
    let homes = machines::<3>();
    let mut sessions = Vec::new();
    let mut notes = Vec::new();
    // How long the last whole save and sync took, so that kills land inside one on any machine.
    let mut took = [Duration::from_millis(50); 2];
    for step in 0..70 {
        let home = &homes[rng.below(3)];
        let id = format!("session{step}");
        let arguments = match rng.below(5) {
            0 => {
                notes.push(format!("- Note {step}.\n"));
                append(&home.repo(), INSIGHTS, &notes[notes.len() - 1]);
                continue;
            }
            1 | 2 => {
                session_in(&id, &format!("/work/p{}", rng.below(3))).prompt(&*id).write(home);
                sessions.push((home, id.clone()));
                vec!["save", &id]
            }
            _ => vec!["sync"],
        };
        let started = Instant::now();
        let took = &mut took[arguments.len() - 1];
        if rng.below(3) == 0 {
            kill_within(home, &arguments, *took, &mut rng);
        } else {
            home.text(&arguments);
            *took = started.elapsed();
        }
    }
    for (home, id) in &sessions {
        home.save(id);
    }
    converge(&homes);
    git(&homes[0].path.join("remote.git"), &["fsck", "--strict", "--no-dangling"]);
    let written = read(&homes[0].repo(), INSIGHTS);
    let files = git(&homes[0].repo(), &["ls-files"]);
    assert_eq!(notes.iter().filter(|note| written.matches(*note).count() != 1).collect::<Vec<_>>(), [""; 0]);
    assert_eq!(files.matches("/summary.md").count(), sessions.len());
    assert!(homes.iter().all(|home| home.listed(&[]).len() == sessions.len()));
}

#[test]
fn a_wrong_remote_gets_nothing_and_does_not_stick() {
    let home = Home::with_git();
    let remote = home.bare();
    let code = home.write("code/main.rs", "").with_file_name("");
    for arguments in ["init -q", "add .", "commit -qm first"] {
        git(&code, &arguments.split(' ').collect::<Vec<_>>());
    }
    assert!(home.run(&["sync", "--remote", code.to_str().unwrap()]).err.contains("other than a memory repo"));
    assert_eq!(home.run(&["sync", "--remote", &format!("{remote}-typo")]).code, 1);
    assert_eq!(home.json(&["sync", "--remote", &remote])["pushed"], 1);
}

#[test]
fn a_remark_on_a_project_in_the_index_stays() {
    let home = Home::with_git();
    session("first").write(&home);
    home.save("first");
    let index = read(&home.repo(), "INDEX.md").replace("/work/shop", "/work/shop (for a client)");
    home.write("agent-memory/INDEX.md", &index);
    home.text(&["sync"]);
    assert_eq!(read(&home.repo(), "INDEX.md"), index);
}

#[test]
fn remarks_in_the_index_come_through_a_merge() {
    let homes = machines::<2>();
    for name in ["shop", "docs"] {
        session_in(name, &format!("/work/{name}")).write(&homes[0]);
        homes[0].save(name);
    }
    converge(&homes);
    for (home, name) in homes.iter().zip(["shop", "docs"]) {
        let index = read(&home.repo(), "INDEX.md").replace("/work/shop\n", &format!("/work/shop (by {name})\n"));
        home.write(
            "agent-memory/INDEX.md",
            if name == "shop" { index.replace("/work/docs", "/work/docs old") } else { index },
        );
    }
    converge(&homes);
    let index = read(&homes[0].repo(), "INDEX.md");
    assert!(["(by shop)", "(by docs)", "/work/docs old"].iter().all(|it| index.contains(it)), "{index}");
    assert_eq!(index.matches("PROJECT.md").count(), 2);
}
