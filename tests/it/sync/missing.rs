//! Files that go missing on one machine, as when iCloud evicts them.

use std::fs;
use std::path::PathBuf;

use super::{INSIGHTS, converge, machines};
use crate::home::Home;
use crate::memory::session;
use crate::repo::{append, assert_sound, git, read};

/// Two machines that have two records. The paths are those on the first.
fn two_with_records() -> ([Home; 2], [PathBuf; 2]) {
    let homes = machines::<2>();
    let records = ["first", "second"].map(|id| {
        session(id).write(&homes[0]);
        homes[0].save(id)
    });
    converge(&homes);
    (homes, records)
}

#[test]
fn a_sweep_restores_missing_files_and_publishes_no_deletion() {
    let (homes, records) = two_with_records();
    homes[0].text(&["setup", "--yes"]);
    let before = git(&homes[0].remote(), &["rev-parse", "main"]);
    for folder in ["projects", "global"] {
        fs::remove_dir_all(homes[0].repo().join(folder)).unwrap();
    }
    assert!(homes[0].repo_problems().contains("12 files are missing"));

    homes[0].text(&["sweep"]);
    assert_eq!(git(&homes[0].remote(), &["rev-parse", "main"]), before);
    assert!(read(&records[0], "summary.md").contains("shoppers"));
    assert_sound(&homes[0].repo());
    assert_eq!(homes[0].repo_problems(), "");
}

#[test]
fn a_sync_asks_and_deletes_only_when_it_is_told_to() {
    let (homes, records) = two_with_records();
    fs::remove_dir_all(&records[0]).unwrap();
    let unanswered = homes[0].run(&["sync"]);
    assert!(unanswered.err.contains("first/summary.md") && unanswered.out.contains("missing files restored: 5"));

    fs::remove_dir_all(&records[0]).unwrap();
    assert_eq!(homes[0].answer("y\n", &["sync"]).code, 0);
    fs::remove_dir_all(&records[1]).unwrap();
    homes[0].text(&["sync", "--delete-missing"]);
    assert!(homes[1].text(&["sync"]).contains("records received: 0, records removed: 2"));
    converge(&homes);
}

#[test]
fn a_save_restores_what_its_record_and_the_lists_are_made_from() {
    let (homes, records) = two_with_records();
    append(&records[0], "decisions.md", "- Mine.\n");
    append(&records[0], "../../PROJECT.md", "Only on Mondays.\n");
    homes[0].text(&["sync"]);
    fs::remove_dir_all(homes[0].repo().join("projects")).unwrap();

    session("first").prompt("Now the walrus").reply("Done.").write(&homes[0]);
    assert_eq!(homes[0].save("first"), records[0]);
    assert!(read(&records[0], "decisions.md").contains("Mine") && read(&records[0], "excerpts.md").contains("walrus"));
    let list = read(&records[0], "../../PROJECT.md");
    assert!(list.contains("Only on Mondays") && list.contains("second/summary.md"), "{list}");
    assert_sound(&homes[0].repo());
}

#[test]
fn a_file_of_a_record_that_has_become_empty_counts_as_missing() {
    let (homes, records) = two_with_records();
    for name in ["meta.yaml", "summary.md"] {
        fs::write(records[0].join(name), "").unwrap();
    }
    let synced = homes[0].json(&["sync"]);
    assert_eq!([&synced["restored"], &synced["pushed"]], [2, 0]);

    fs::write(records[0].join("excerpts.md"), "").unwrap();
    homes[0].text(&["sync", "--delete-missing"]);
    converge(&homes);
    assert!(!records[0].join("excerpts.md").exists() && read(&records[0], "summary.md").contains("shoppers"));
}

#[test]
fn a_note_that_was_moved_is_not_missing() {
    let homes = machines::<2>();
    fs::rename(homes[0].repo().join(INSIGHTS), homes[0].repo().join("global/insights.md")).unwrap();
    assert_eq!(homes[0].run(&["sync"]).err, "");
    converge(&homes);
    assert_eq!(git(&homes[1].repo(), &["ls-files", "global"]), "global/insights.md\n");
}

#[test]
fn a_sweep_does_not_publish_an_emptied_note() {
    let (homes, _) = two_with_records();
    homes[0].text(&["setup", "--yes"]);
    append(&homes[0].repo(), INSIGHTS, "- The okapi.\n");
    converge(&homes);
    fs::write(homes[0].repo().join(INSIGHTS), "").unwrap();
    homes[0].text(&["sweep"]);
    homes[1].text(&["sync"]);
    for home in &homes {
        assert!(read(&home.repo(), INSIGHTS).contains("okapi"));
    }
}
