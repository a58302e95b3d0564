//! What users do to the memory repo by hand, on one machine and on two.

use std::fs;
use std::path::PathBuf;

use crate::home::Home;
use crate::memory::{session, session_in};
use crate::repo::{append, assert_sound, git, read, try_git, whole_history};
use crate::sync::{INSIGHTS, converge, machines};

const PROJECT: &str = "../../PROJECT.md";

/// Two machines, of which the first has saved a session. Also returns the record's folder on each.
fn two_with_a_record() -> ([Home; 2], [PathBuf; 2]) {
    let homes = machines::<2>();
    session("first").write(&homes[0]);
    let record = homes[0].save("first");
    converge(&homes);
    let there = homes[1].repo().join(record.strip_prefix(homes[0].repo()).unwrap());
    (homes, [record, there])
}

fn replace(folder: &std::path::Path, name: &str, old: &str, new: &str) {
    let text = read(folder, name);
    assert!(text.contains(old), "{old} is not in {text}");
    fs::write(folder.join(name), text.replacen(old, new, 1)).unwrap();
}

#[test]
fn forgetting_leaves_the_users_own_files_and_remarks() {
    let (homes, records) = two_with_a_record();
    fs::write(records[0].join("todo.md"), "Later").unwrap();
    fs::write(records[1].join("board.png"), "Picture").unwrap();
    fs::write(records[1].join("notes.md"), "Mine").unwrap();
    replace(&records[1], PROJECT, "/summary.md)", "/summary.md) ask legal");
    fs::copy(records[0].join("summary.md"), records[0].join("summary.md~")).unwrap();
    assert!(homes[0].text(&["forget", "--yes", "first"]).contains("Your own files stay in"));
    assert!(!records[0].join("summary.md~").exists());
    for home in homes.iter().chain(&homes) {
        home.text(&["sync"]);
    }
    assert_eq!([read(&records[0], "todo.md"), read(&records[1], "board.png")], ["Later", "Picture"]);
    for record in &records {
        let list = read(record, PROJECT);
        assert!(list.contains("ask legal") && !list.contains("shoppers") && !list.contains("summary.md"), "{list}");
        assert!(record.join("notes.md").exists() && !record.join("summary.md").exists());
    }
    assert_eq!(homes[1].listed(&[]), [""; 0]);
}

#[test]
fn a_remark_keeps_its_entrys_place_and_a_changed_label_is_in_the_history() {
    let home = Home::with_git();
    for id in ["first", "second", "third"] {
        session(id).write(&home);
    }
    let record = ["first", "second"].map(|id| home.save(id))[0].clone();
    replace(&record, PROJECT, "second/summary.md)", "second/summary.md) do not revert");
    replace(&home.repo(), "INDEX.md", "- [shop-", "- [The Shop ");
    home.save("third");
    let list = read(&record, PROJECT);
    let ends: Vec<&str> = list.lines().filter_map(|line| Some(line.split_once("(sessions/2026-03-01-")?.1)).collect();
    assert_eq!(ends, ["third/summary.md)", "second/summary.md) do not revert", "first/summary.md)"]);
    assert!(whole_history(&home.repo()).contains("The Shop"));
}

#[test]
fn a_title_and_tags_of_the_users_stay_as_they_were_written() {
    let (homes, records) = two_with_a_record();
    let tags = read(&records[1], "meta.yaml").lines().find(|line| line.starts_with("tags:")).unwrap().to_owned();
    replace(&records[0], "meta.yaml", &tags, "tags:\n  - money  # important");
    append(&records[1], "meta.yaml", "title: My own\n");
    for prompt in ["Go on", "And on"] {
        session("first").prompt(prompt).reply(prompt).titled(prompt).write(&homes[0]);
        homes[0].save("first");
        converge(&homes);
        let meta = read(&records[0], "meta.yaml");
        assert!(meta.contains("title: My own\n") && meta.contains("  - money  # important\n"), "{meta}");
    }
    assert_eq!(homes[1].show("first")["record"]["tags"], serde_json::json!(["money"]));
}

#[test]
fn a_record_that_one_machine_moved_and_another_changed_is_one() {
    for steps in [0, 2] {
        let (homes, records) = two_with_a_record();
        append(&records[1], "decisions.md", "- The okapi.\n");
        let moved = records[1].ancestors().nth(steps).unwrap();
        fs::rename(moved, moved.with_file_name("renamed")).unwrap();
        session("first").prompt("Now the walrus").reply("Done.").write(&homes[0]);
        homes[0].save("first");
        converge(&homes);
        let record = homes[0].save("first");
        assert!(record.iter().any(|step| step == "renamed"), "{record:?}");
        assert!(read(&record, "decisions.md").contains("okapi") && read(&record, "excerpts.md").contains("walrus"));
        assert_eq!(git(&homes[0].repo(), &["ls-files"]).matches("/meta.yaml").count(), 1);
        assert!(read(&record, PROJECT).contains("- [2026-03-01 — "));
    }
}

#[test]
fn a_second_edit_of_the_users_keys_comes_through_a_save_elsewhere() {
    let (homes, records) = two_with_a_record();
    append(&records[1], "meta.yaml", "title: One\nowner: ann\ndraft: true\n");
    replace(&records[1], "meta.yaml", "tags: [", "tags: [\"old\", ");
    converge(&homes);
    for (old, new) in [("One", "Two"), ("ann\ndraft: true", "bo"), ("\"old\", ", "")] {
        replace(&records[1], "meta.yaml", old, new);
    }
    session("first").prompt("Go on").reply("Done.").write(&homes[0]);
    homes[0].save("first");
    converge(&homes);
    let meta = read(&records[0], "meta.yaml");
    assert!(meta.contains("title: Two\n") && meta.contains("owner: bo\n"), "{meta}");
    assert!(!meta.contains("draft") && !meta.contains("\"old\""), "{meta}");
}

#[test]
fn a_renamed_project_keeps_its_remark_and_what_another_machine_added() {
    let (homes, records) = two_with_a_record();
    replace(&homes[0].repo(), "INDEX.md", "/work/shop", "/work/shop first");
    converge(&homes);
    for (home, remark) in homes.iter().zip(["a", "b"]) {
        replace(&home.repo(), "INDEX.md", "first", &format!("first {remark}"));
    }
    converge(&homes);
    fs::rename(records[1].ancestors().nth(2).unwrap(), homes[1].repo().join("projects/store")).unwrap();
    append(&records[0], PROJECT, "Sells okapis.\n");
    session("second").write(&homes[0]);
    homes[0].save("second");
    converge(&homes);
    assert_eq!(fs::read_dir(homes[0].repo().join("projects")).unwrap().count(), 1);
    let context = homes[1].text(&["context", "--project", "/work/shop"]);
    assert!(context.contains("Sells okapis.") && context.contains("store — /work/shop (2 records)"), "{context}");
    replace(&homes[0].repo(), "projects/store/PROJECT.md", "/work/shop", "/work/store");
    converge(&homes);
    assert!(read(&homes[1].repo(), "INDEX.md").ends_with("(projects/store/PROJECT.md) — /work/store first a b\n"));
}

#[test]
fn a_side_branch_is_not_pushed_to_the_main_one() {
    let [home] = machines();
    git(&home.repo(), &["checkout", "-qb", "drafts"]);
    append(&home.repo(), INSIGHTS, "- A draft.\n");
    let refused = home.run(&["sync"]);
    assert!(refused.code == 1 && refused.err.contains("on the branch `drafts`"), "{}", refused.err);
    git(&home.repo(), &["push", "-q", "origin", "drafts"]);
    home.text(&["sync"]);
    assert!(!git(&home.path.join("remote.git"), &["log", "--patch", "main"]).contains("A draft"));
}

#[test]
fn a_stash_that_came_back_with_a_conflict_leaves_no_marker() {
    let homes = machines::<2>();
    append(&homes[0].repo(), INSIGHTS, "- Pushed.\n");
    homes[0].text(&["sync"]);
    append(&homes[1].repo(), INSIGHTS, "- Stashed.\n");
    try_git(&homes[1].repo(), &["pull", "--rebase", "--autostash", "origin", "main"]);
    assert!(read(&homes[1].repo(), INSIGHTS).contains("<<<<<<<"));
    assert!(homes[1].failure(&["sync"]).contains("unresolved conflicts"));
    homes[1].text(&["sync", "--repair"]);
    assert_eq!(homes[0].json(&["sync"])["notes_received"], 1);
    converge(&homes);
    assert!(read(&homes[0].repo(), INSIGHTS).ends_with("- Pushed.\n- Stashed.\n"));
}

#[test]
fn settings_for_line_ends_stop_nothing() {
    let home = Home::with_git();
    home.write(".gitconfig", "[core]\nautocrlf = true\nsafecrlf = true\n");
    session("first").write(&home);
    home.save("first");
    append(&home.repo(), INSIGHTS, "- Mixed.\r\n");
    home.text(&["sync", "--remote", &home.bare()]);
    assert_sound(&home.repo());
}

#[test]
fn an_edit_in_place_is_recalled_at_once_whatever_else_has_changed() {
    let (homes, records) = two_with_a_record();
    let words =
        [("summary.md", "okapi"), ("decisions.md", "tapir"), ("artifacts.md", "lemur"), ("excerpts.md", "ibis")];
    for (at, (file, word)) in words.into_iter().enumerate() {
        assert!(homes[1].text(&["recall", word]).starts_with("Nothing"));
        append(&records[1], file, &format!("\nThe {word}.\n"));
        if at % 2 == 0 {
            session_in(word, "/work/zoo").prompt(word).write(&homes[1]);
        }
        assert_eq!(homes[1].text(&["recall", word]).matches("id: ").count(), 2 - at % 2, "{file}");
    }
}

#[test]
fn long_notes_get_the_room_that_the_rest_of_the_context_leaves() {
    let (homes, _) = two_with_a_record();
    let insights = |range: std::ops::Range<usize>| -> String {
        range.map(|at| format!("- Insight {at}: always do the careful thing with this library.\n")).collect()
    };
    append(&homes[1].repo(), INSIGHTS, &insights(0..100));
    assert!(homes[1].text(&["context", "--project", "/work/shop"]).contains("Insight 99:"));
    append(&homes[1].repo(), INSIGHTS, &insights(100..400));
    let context = homes[1].text(&["context", "--project", "/work/shop"]);
    assert!(context.len() < 10_000 && context.contains("mutex over a queue") && context.contains("(1 record)"));
}
