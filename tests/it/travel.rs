//! Continuing a session on another machine.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::archive::files_in;
use crate::fixtures::Claude;
use crate::home::{Home, calls, prompts};
use crate::repo::{append, git, read, whole_history};
use crate::sync::{converge, machines};
use crate::terminal::Terminal;

fn secret() -> String {
    format!("ghp_{}", "aB3d".repeat(9))
}

fn checkout(home: &Home, folder: &str, branch: &str) -> String {
    let path = PathBuf::from(home.folder(folder));
    git(&path, &["init", "-q", "-b", branch]);
    git(&path, &["commit", "-q", "--allow-empty", "-m", "first"]);
    git(&path, &["remote", "add", "origin", "git@example.com:dev/shop.git"]);
    home.folder(&format!("{folder}/api"));
    home.folder(folder)
}

fn conversation(shop: &str) -> Claude {
    Claude::new("first")
        .within(&format!("{shop}/api"))
        .prompt(format!("Fix {shop}/api/auth.rs with {}", secret()))
        .bash(&format!("cat {shop}/notes"), &format!("walrus {}\n{}narwhal", secret(), "filler ".repeat(5000)))
        .reply("I chose a mutex over a queue because only one refresh may run.")
}

/// The first machine has saved a session, and the second has it. Also returns their checkouts.
fn two_machines(shares: bool) -> ([Home; 2], [String; 2]) {
    let mut homes = machines::<2>();
    for (home, name) in homes.iter_mut().zip(["laptop", "desktop"]) {
        home.variables.push(("EVERYWHERE_MACHINE", name.into()));
    }
    let shops = [checkout(&homes[0], "work/shop", "main"), checkout(&homes[1], "code/shop", "develop")];
    homes[0].text(if shares { &["setup", "--yes", "--share-conversations"] } else { &["setup", "--yes"] });
    conversation(&shops[0]).write(&homes[0]);
    homes[0].save("first");
    converge(&homes);
    for name in ["codex", "claude"] {
        homes[1].install_echo(name);
    }
    (homes, shops)
}

/// Hands the session to Codex on the second machine. Returns the new session, and what the user was told.
fn go_on(homes: &[Home; 2], shops: &[String; 2]) -> (Value, String) {
    let outcome = homes[1].run(&["resume", "first", "--cli", "codex", "--no-launch", "--format", "json"]);
    let plan: Value = serde_json::from_str(&outcome.out).expect(&outcome.err);
    assert_eq!(plan["cwd"], format!("{}/api", shops[1]));
    assert!(outcome.err.contains("on laptop") && outcome.err.contains("branch main, and this checkout is on develop"));
    let id = plan["id"].as_str().unwrap();
    let lineage = |home: &Home| home.json(&["session", "lineage", "first"]);
    let handed = homes[1].show(id);
    assert!(
        handed.to_string().contains(&format!("{}/api/auth.rs", shops[1])) && !handed.to_string().contains(&shops[0])
    );
    converge(homes);
    assert_eq!(lineage(&homes[0])["segments"][1]["id"], id);
    homes[1].save(id);
    converge(homes);
    assert_eq!(lineage(&homes[0])["segments"], lineage(&homes[1])["segments"]);
    assert!(!whole_history(&homes[0].repo()).contains(&secret()));
    (handed, outcome.err)
}

#[test]
fn by_default_the_hand_off_is_made_from_the_summary_and_says_so() {
    let (homes, shops) = two_machines(false);
    assert!(homes[1].found("narwhal").is_empty() && homes[1].text(&["session", "list"]).contains("[laptop]"));
    Terminal::start(&homes[1], &[]).shows("@laptop").send("\r").shows("its summary and excerpts").shows("develop");
    let (handed, told) = go_on(&homes, &shops);
    assert!(told.contains("Only its summary is on this machine"));
    assert!(
        ["only a summary of this conversation", "# Decisions\n- I chose a mutex"]
            .iter()
            .all(|it| prompts(&handed)[0].contains(it))
    );
    assert!(homes[1].run(&["resume", "first"]).err.contains("so it gets a copy"));
}

#[test]
fn a_shared_conversation_is_searched_read_and_handed_over_in_full() {
    let (homes, shops) = two_machines(true);
    assert_eq!(homes[1].found("in:output narwhal"), ["first"]);
    let shown = homes[1].show("first");
    let output = calls(&shown)[0]["output"].as_str().unwrap();
    assert!(output.starts_with("walrus [REDACTED]") && output.contains("bytes left out") && output.len() < 4200);
    assert!(shown["record"]["summary_only"].is_null());
    let (handed, told) = go_on(&homes, &shops);
    assert!(!told.contains("Only its summary") && calls(&handed)[0]["output"] == output);
}

#[test]
fn a_growing_conversation_changes_only_its_last_file_and_the_later_side_wins_a_merge() {
    let (homes, shops) = two_machines(true);
    let long =
        (0..7).fold(conversation(&shops[0]), |it, at| it.prompt(format!("Step {at}")).reply(&"word ".repeat(19_000)));
    long.write(&homes[0]);
    let record = homes[0].save("first");
    long.prompt("One more").write(&homes[0]);
    homes[0].save("first");
    let changed = git(&homes[0].repo(), &["show", "--name-only"]);
    assert!(changed.contains("conversation-003") && changed.matches("conversation-").count() == 1, "{changed}");

    homes[1].write(".config/everywhere/config.toml", "share_conversations = true");
    conversation(&shops[0]).on(2).prompt("Elsewhere").write(&homes[1]);
    homes[1].save("first");
    converge(&homes);
    assert!(
        read(&record, "conversation-001.jsonl").contains("Elsewhere")
            && !record.join("conversation-002.jsonl").exists()
    );
}

#[test]
fn with_no_checkout_the_user_picks_the_folder() {
    let (homes, shops) = two_machines(true);
    fs::remove_dir_all(&shops[1]).unwrap();
    let refused = homes[1].run(&["resume", "first", "--cli", "codex"]);
    assert!(refused.code == 1 && refused.err.contains("no checkout of its project") && refused.err.contains("--dir"));
    let picked = homes[1].folder("picked");
    let plan = homes[1].json(&["resume", "first", "--cli", "codex", "--no-launch", "--dir", &picked]);
    assert!(prompts(&homes[1].show(plan["id"].as_str().unwrap()))[0].contains(&format!("{picked}/auth.rs")));
}

#[test]
fn what_a_record_says_leads_nowhere_outside() {
    let (homes, shops) = two_machines(true);
    let home = &homes[1];
    let record = home.repo().join(home.show("first")["record"]["path"].as_str().unwrap());
    let line = json!({"type": "turn", "kind": "prompt", "text": "A private pelican"});
    fs::remove_file(record.join("conversation-001.jsonl")).unwrap();
    std::os::unix::fs::symlink(home.write_lines("private.jsonl", &[line]), record.join("conversation-001.jsonl"))
        .unwrap();
    let meta = read(&record, "meta.yaml").replace("\"first\"", "\"../../first\"").replace("shop/api", "shop/../..");
    fs::write(record.join("meta.yaml"), meta).unwrap();
    assert!(home.found("pelican").is_empty() && home.show("../../first")["record"]["summary_only"] == true);

    let before = files_in(home, "");
    let plan = home.json(&["resume", "../../first", "--no-launch"]);
    assert_eq!(plan["cwd"], shops[1]);
    let is_ours = |path: &Path| {
        [".claude/projects", ".local", "agent-memory"].iter().any(|it| path.starts_with(home.path.join(it)))
    };
    assert!(files_in(home, "").iter().all(|file| before.contains(file) || is_ours(&file.0)));
}

#[test]
fn a_conversation_of_a_later_release_is_neither_read_nor_replaced() {
    let (homes, shops) = two_machines(true);
    let record = homes[0].save("first");
    let newer = read(&record, "conversation-001.jsonl").replacen("\"format_version\":1", "\"format_version\":2", 1);
    fs::write(record.join("conversation-001.jsonl"), &newer).unwrap();
    append(&record, "meta.yaml", "# changed\n");
    converge(&homes);
    assert_eq!(homes[1].show("first")["record"]["summary_only"], true);
    assert!(homes[1].text(&["doctor"]).contains("later release"));
    conversation(&shops[0]).prompt("More").write(&homes[0]);
    assert!(homes[0].run(&["save", "first"]).err.contains("later release"));
    assert_eq!(read(&record, "conversation-001.jsonl"), newer);
}
