//! `digest`, `is:unfinished`, and stats by session, branch and block.

use serde_json::{Value, json};

use crate::fixtures::{Claude, Codex, time};
use crate::home::{Home, column};
use crate::sync::{converge, machines};

const MARCH: [&str; 3] = ["digest", "--since", "2026-03-01"];

fn commit(session: Claude, hash: &str, subject: &str) -> Claude {
    session.bash(&format!("git commit -m '{subject}'"), &format!("[main {hash}] {subject}"))
}

fn todos(items: &[(&str, &str)]) -> Value {
    json!({"todos": Vec::from_iter(items.iter().map(|(content, status)| json!({"content": content, "status": status})))})
}

fn only_session(home: &Home) -> Value {
    home.json(&MARCH)["projects"][0]["sessions"][0].clone()
}

fn ending_of(session: Claude) -> Value {
    let home = Home::new();
    session.write(&home);
    let ending = only_session(&home);
    assert_eq!(ending["unfinished"], !home.found("is:unfinished").is_empty());
    ending
}

fn started() -> Claude {
    Claude::new("work").prompt("Fix the cart totals")
}

#[test]
fn a_digest_lists_what_was_done_and_what_is_open_by_project() {
    let home = Home::new();
    commit(started(), "1a2b3c4", "Round <b>totals</b>")
        .bash("gh pr create --title 'Fix totals'", "https://github.com/dev/shop/pull/65")
        .reply("Done.")
        .titled("Cart totals")
        .write(&home);
    commit(Claude::new("work").prompt("Write tests"), "5d6e7f8", "Test totals").write_subagent(&home, "agent-a");
    Claude::new("why")
        .on(2)
        .prompt("Why is checkout slow?")
        .reply("Let me sum up what I found in there.\n\nThe **cart** is loaded once for each item. That is all.")
        .titled("Slow checkout")
        .write(&home);
    Claude::new("blog")
        .within("/work/blog")
        .prompt("Move the feed")
        .call("TodoWrite", todos(&[("Copy posts", "completed"), ("Redirect the feed", "pending")]), "ok")
        .reply("The posts are copied.\n\nShould old links redirect too?")
        .titled("New feed")
        .write(&home);
    let expected = "\
# Work from Sun 1 Mar 2026 to Mon 2 Mar 2026

1 pull request · 2 commits · 3 sessions · 6s · <$0.01 at API prices

## shop

1 pull request · 2 commits · 2 sessions · 6s · <$0.01 at API prices

**Done**

- Cart totals
  - Opened PR #65: Fix totals (https://github.com/dev/shop/pull/65)
  - `1a2b3c4` Round \\<b>totals\\</b>
  - `5d6e7f8` Test totals
- Slow checkout — The cart is loaded once for each item.

## blog

1 session · 3s · <$0.01 at API prices

**Unfinished**

- New feed — open question: “Should old links redirect too?”
  - [ ] Redirect the feed
";
    assert_eq!(home.text(&["digest", "--since", "2026-03-01", "--until", "2026-03-02"]), expected);
    assert_eq!(home.json(&MARCH)["cost_usd"], home.json(&["stats"])["total"]["cost_usd"]);
    assert!(home.text(&["digest"]).ends_with("No session was active.\n"));
    assert!(home.failure(&["digest", "--since", "today", "--until", "2026-03-01"]).contains("after --until"));
}

#[test]
fn work_counts_once_and_in_the_period_when_it_happened() {
    let home = Home::new();
    let first_day = commit(started(), "1111111", "One").reply("Should I go on?");
    commit(first_day.copied_as("fork").on(5).prompt("Try another way"), "3333333", "Three").write(&home);
    commit(first_day.on(3).prompt("Go on"), "2222222", "Two").reply("Shall I push?").write(&home);
    let commits = |since: &str, until: &str| {
        let digest = home.json(&["digest", "--since", since, "--until", until]);
        let sessions = digest["projects"][0]["sessions"].as_array().unwrap().clone();
        sessions.iter().flat_map(|session| column(&session["commits"], "subject")).collect::<Vec<_>>()
    };
    assert_eq!(commits("2026-03-01", "2026-03-31"), ["One", "Two", "Three"]);
    assert_eq!(commits("2026-03-02", "2026-03-04"), ["Two"]);
    assert!(!home.text(&["digest", "--since", "2026-03-01", "--until", "2026-03-01"]).contains("Unfinished"));
    assert_eq!(home.found("is:unfinished"), ["fork"], "the fork has taken up its parent's work");
}

#[test]
fn a_commit_without_output_and_an_earlier_pull_request_are_named() {
    let home = Home::new();
    let opened = started().bash("gh pr create --title Totals", "https://github.com/dev/shop/pull/65").reply("Done.");
    let input = json!({"command": "git commit -m Two"});
    commit(opened.on(3).prompt("Address the review"), "1111111", "One")
        .block("m", json!({"type": "tool_use", "id": "last", "name": "Bash", "input": input}), 5)
        .write(&home);
    let digest = home.text(&["digest", "--since", "2026-03-03"]);
    let expected = "  - Worked on PR #65: Totals (https://github.com/dev/shop/pull/65)\n  - `1111111` One\n  - Two (unconfirmed)\n";
    assert!(digest.contains(expected) && digest.contains("1 commit ·"), "{digest}");
}

#[test]
fn the_outcome_of_a_long_session_has_to_report_a_change() {
    let long = (0..4).fold(started(), |session, _| session.reply("Done.").prompt("And then?"));
    assert_eq!(ending_of(long.clone().reply("Done. Rounded each total."))["outcome"], "Rounded each total.");
    assert_eq!(ending_of(long.reply("Only you, and anyone with the same settings."))["outcome"], Value::Null);
}

#[test]
fn time_leaves_out_breaks_and_counts_parallel_sessions_once() {
    let home = Home::new();
    let at = |minute: usize| json!({"timestamp": time(1, minute * 60)});
    let morning = started().with(at(0)).reply("a").with(at(10));
    morning.prompt("more").with(at(120)).reply("b").with(at(125)).write(&home);
    Claude::new("other").prompt("other").with(at(5)).reply("c").with(at(12)).write(&home);
    assert_eq!(only_session(&home)["active_seconds"], 15 * 60);
    assert_eq!(home.json(&MARCH)["active_seconds"], 17 * 60);
}

#[test]
fn an_interruption_is_told_from_an_ordinary_end() {
    let stop = "[Request interrupted by user]";
    let plan = json!({"plan": "# Round totals"});
    for (session, expected) in [
        (started().bash("ls", "a").prompt(stop), json!("by_user")),
        (started().bash("ls", "a"), json!("mid_work")),
        (started().reply("Done.").prompt("And the tax?"), json!("no_reply")),
        (started().prompt(stop).prompt("Go on").reply("Done."), Value::Null),
        (started().reply("Done.").prompt("exit"), Value::Null),
        (started().call("ExitPlanMode", plan, "rejected").prompt(stop), Value::Null),
    ] {
        let ending = ending_of(session);
        assert_eq!(ending["interruption"], expected);
        assert_eq!(ending["unfinished"], !expected.is_null());
    }
}

#[test]
fn only_a_closing_question_is_open() {
    for (reply, expected) in [
        ("Fixed. Want me to commit? I can also wait.", json!("Want me to commit?")),
        ("Which one?\n\n1. Round up\n2. Round down", json!("Which one?")),
        ("Why did it fail?\n\nThe total was a float.", Value::Null),
        ("Fixed. Anything else?", Value::Null),
        ("Check this:\n\n```rust\nlet a = 1;\n\nread()?\n```", Value::Null),
    ] {
        assert_eq!(ending_of(started().reply(reply))["question"], expected, "{reply}");
    }
    let input = json!({"questions": [{"question": "Round up?"}]});
    let asked =
        started().block("m", json!({"type": "tool_use", "id": "q", "name": "AskUserQuestion", "input": input}), 5);
    assert_eq!(ending_of(asked)["question"], "Round up?");
}

#[test]
fn open_items_follow_each_kind_of_list() {
    let tasks = started()
        .call("TaskCreate", json!({"subject": "Round"}), "Task #7 created successfully: Round")
        .call("TaskCreate", json!({"subject": "Test"}), "Task #8 created successfully: Test")
        .call("TaskUpdate", json!({"taskId": "7", "status": "completed"}), "Updated task #7 status")
        .call("TaskUpdate", json!({"taskId": "8", "addBlockedBy": ["7"]}), "Updated task #8")
        .reply("Stopping here.");
    assert_eq!(ending_of(tasks.clone())["open_todos"], json!(["Test"]));
    let moved_on = (0..6).fold(tasks, |session, _| session.prompt("Something else").reply("Done."));
    assert_eq!(ending_of(moved_on)["unfinished"], false);

    let listed = started().call("TodoWrite", todos(&[("Round", "pending")]), "ok");
    let finished = listed.call("TodoWrite", todos(&[("Round", "completed")]), "ok").reply("Done.");
    assert_eq!(ending_of(finished)["unfinished"], false);

    let home = Home::new();
    let plan = json!({"plan": [{"step": "Round", "status": "completed"}, {"step": "Test", "status": "in_progress"}]});
    Codex::new(1, json!({})).prompt("Fix").call("c", "update_plan", plan, "Plan updated").reply("Ok.").write(&home);
    assert_eq!(only_session(&home)["open_todos"], json!(["Test"]));
}

#[test]
fn another_machine_has_the_same_digest_from_the_records() {
    let mut homes = machines::<2>();
    homes[0].variables.push(("EVERYWHERE_MACHINE", "laptop".into()));
    let secret = format!("ghp_{}", "aB3d".repeat(9));
    let first_day = commit(started(), "1111111", "One").reply("Done.");
    commit(first_day.on(3).prompt("Go on"), "2222222", "Two")
        .call("TodoWrite", todos(&[(&format!("Revoke {secret}"), "pending")]), "ok")
        .reply("Shall I push?")
        .write(&homes[0]);
    commit(Claude::new("work").on(2).prompt("Write tests"), "3333333", "Three").write_subagent(&homes[0], "agent-a");
    homes[0].save("work");
    converge(&homes);
    for since in ["2026-03-01", "2026-03-03"] {
        let sessions =
            homes.each_ref().map(|home| home.json(&["digest", "--since", since])["projects"][0]["sessions"][0].clone());
        let [here, there] = &sessions;
        assert_eq!(column(&there["commits"], "hash"), column(&here["commits"], "hash"));
        for field in ["title", "question", "active_seconds", "cost_usd"] {
            assert_eq!(there[field], here[field], "{field}");
        }
        assert_eq!(there["open_todos"], json!(["Revoke [REDACTED]"]));
    }
    assert!(
        homes[1].text(&MARCH).contains("- Fix the cart totals (on laptop)\n  - `1111111` One\n  - `3333333` Three")
    );
    assert_eq!(homes[1].found("is:unfinished"), ["work"]);
    assert!(!homes[0].text(&["digest", "--since", "2026-03-01", "--redact"]).contains(&secret));
}

#[test]
fn stats_add_up_by_session_branch_and_block() {
    let home = Home::new();
    let at = |minute: usize| json!({"timestamp": time(1, minute * 60)});
    let session = started().with(at(50)).reply("a").with(at(299)).prompt("more").with(at(301)).reply("b").with(at(302));
    session.write(&home);
    let branch = json!({"gitBranch": "fix/tax"});
    Claude::new("tax").on(2).prompt("Fix the tax").with(branch.clone()).reply("c").with(branch).write(&home);
    let rows = |arguments: &[&str]| home.json(&[&["stats", "--by"], arguments].concat())["rows"].clone();

    assert_eq!(column(&rows(&["session"]), "title"), ["Fix the cart totals", "Fix the tax"]);
    assert_eq!(rows(&["session"])[0]["key"], home.show("work")["id"]);
    assert_eq!(column(&rows(&["branch"]), "key"), ["main", "fix/tax"]);
    assert_eq!(column(&rows(&["block"]), "key"), ["2026-03-01 10:00", "2026-03-01 15:00", "2026-03-02 10:00"]);
    assert_eq!(rows(&["block", "--since", "2026-03-01 14:00"])[0]["key"], "2026-03-01 10:00");
}

#[test]
fn a_prompt_that_would_be_cut_gives_way_to_what_came_of_it() {
    let rambling = "the totals in the cart are off by a cent now and then, and I wonder whether rounding is to blame";
    let home = Home::new();
    let session = commit(Claude::new("work").prompt(rambling), "1a2b3c4", "Round the total").reply("Done.");
    session.write(&home);
    assert!(home.text(&MARCH).contains("\n- Round the total\n"));
    session.titled(rambling).write(&home);
    assert!(home.text(&MARCH).contains("\n- the totals in the cart"));
}

#[test]
fn underscores_and_stars_in_a_title_stay_text() {
    let home = Home::new();
    commit(started(), "1a2b3c4", "Round totals")
        .reply("Done.")
        .titled("Fix __init__.py, *x* and snake_case in `a*b*`")
        .write(&home);
    let digest = home.text(&MARCH);
    assert!(digest.contains(r"Fix \_\_init\_\_.py, \*x\* and snake_case in `a*b*`"), "{digest}");
}
