//! The titles of sessions.

use std::fs;

use serde_json::json;

use crate::fixtures::Claude;
use crate::home::Home;
use crate::terminal::Terminal;

fn title_of(session: Claude) -> String {
    let home = Home::new();
    session.write(&home);
    home.json(&["session", "list"])[0]["title"].as_str().unwrap().to_owned()
}

fn asked(prompt: &str) -> Claude {
    Claude::new("work").prompt(prompt)
}

fn on_branch(session: Claude) -> Claude {
    session.reply("Done.").with(json!({"gitBranch": "fix/cart-totals"}))
}

#[test]
fn a_prompt_loses_what_is_not_its_subject() {
    for (prompt, title) in [
        ("the cart rounds down", "the cart rounds down"),
        ("Hi! Can you please add a coupon field?", "Add a coupon field"),
        ("Implement the following plan:\n\n# Plan: Retry payments\n\n## Context\nThey fail.", "Retry payments"),
        ("## Task\n\n- **Cache** the [price list](https://example.com/a)", "Cache the price list"),
        ("```\nexit 1\n```\nWhy does the importer stop?", "Why does the importer stop?"),
        ("https://github.com/dev/shop/pull/65/files breaks the cart", "shop#65 breaks the cart"),
        ("/tools:brainstorm how to shard the orders table", "how to shard the orders table"),
        ("/deploy staging", "/deploy staging"),
        ("修复购物车的总价", "修复购物车的总价"),
        ("hi", "hi"),
    ] {
        assert_eq!(title_of(asked(prompt)), title);
    }
}

#[test]
fn without_a_subject_the_title_comes_from_what_follows() {
    let review = || asked("/review").bash("git diff", "");
    assert_eq!(title_of(asked("hi").reply("Hello.").prompt("fix the cart")), "fix the cart");
    assert_eq!(title_of(on_branch(review().prompt("Add coupons to the cart"))), "Add coupons to the cart");
    let committed = review().prompt("yes, the second nit").bash("git commit -qm 'Round the total'", "");
    assert_eq!(title_of(on_branch(committed)), "Round the total");
    assert_eq!(title_of(on_branch(review())), "Review (fix/cart-totals)");
    assert_eq!(title_of(on_branch(review().bash("git commit -qm wip", ""))), "Review (fix/cart-totals)");
    assert_eq!(title_of(on_branch(asked("hi"))), "fix/cart-totals");
    assert_eq!(title_of(on_branch(asked("https://github.com/dev/shop/issues/7"))), "shop#7 (fix/cart-totals)");
    let edited = asked("fix it").call("Write", json!({"file_path": "/work/shop/cart.rs", "content": ""}), "ok");
    assert_eq!(title_of(edited), "fix it (cart.rs)");
    let planned = asked("payments are flaky").call("ExitPlanMode", json!({"plan": "# Plan: Retry payments\nx"}), "ok");
    assert_eq!(title_of(planned), "Retry payments");
}

#[test]
fn a_placeholder_a_command_line_or_a_file_name_gives_way_to_a_request() {
    let request = "Add a coupon field to checkout";
    for opening in [
        "[Pasted text #1 +40 lines]",
        "[Pasted Content 1204 chars]",
        "pwd",
        "ls -la src",
        "git status",
        "@src/cart.py @notes",
        "src/cart.py",
        "--model opus",
    ] {
        assert_eq!(title_of(asked(opening).bash("ls", "").prompt(request)), request);
        assert_eq!(title_of(asked(opening)), opening);
    }
    for opening in ["git push hangs behind the proxy", "explain @src/cart.py", "--dry-run deletes the cart"] {
        assert_eq!(title_of(asked(opening).reply("Done.").prompt(request)), opening);
    }
    assert_eq!(title_of(asked("[Image #1] why is this button red")), "why is this button red");
    assert_eq!(title_of(on_branch(asked("echo hello"))), "fix/cart-totals");
}

#[test]
fn a_commit_says_more_than_a_pasted_report_or_a_generic_name() {
    let committed = |session: Claude| session.bash("git commit -qm 'Round the total'", "");
    assert_eq!(title_of(committed(asked("Worktree: /work/shop\nState: idle since noon"))), "Round the total");
    assert_eq!(title_of(committed(asked("Bug: totals are off"))), "Bug: totals are off");
    let questioned = asked("--enable sandbox").bash("ls", "").prompt("why did you edit settings.json");
    assert_eq!(title_of(committed(questioned)), "Round the total");
    assert_eq!(title_of(committed(asked("look")).titled("Check the build")), "Check the build (Round the total)");
}

#[test]
fn a_name_wins_and_a_generic_one_gets_the_branch() {
    assert_eq!(title_of(on_branch(asked("the cart rounds down")).titled("review")), "review");
    let generic = on_branch(asked("look")).titled("Review branch changes");
    assert_eq!(title_of(generic), "Review branch changes (fix/cart-totals)");
}

#[test]
fn a_title_that_is_edited_in_a_record_shows_on_its_own_machine_and_stays() {
    let home = Home::new();
    let mut session = asked("the cart rounds down").reply("Fixed.");
    session.write(&home);
    let meta = home.save("work").join("meta.yaml");
    let written = fs::read_to_string(&meta).unwrap();
    fs::write(&meta, written + "title: Banker's rounding\n").unwrap();
    for _ in 0..3 {
        assert_eq!(home.json(&["session", "list"])[0]["title"], "Banker's rounding");
        assert_eq!(home.json(&["session", "show", "work", "--redact"])["title"], "Banker's rounding");
        assert_eq!(home.found("in:title banker"), ["work"]);
        session = session.prompt("More").reply("Done.");
        session.write(&home);
        home.text(&["save", "work"]);
    }
}

#[test]
fn a_record_has_the_title_that_was_derived_from_its_transcript() {
    let home = Home::new();
    let transcript = on_branch(asked("can you review the changes in this branch")).write(&home);
    home.save("work");
    fs::remove_file(transcript).unwrap();
    assert_eq!(home.show("work")["title"], "Review the changes in this branch (fix/cart-totals)");
}

#[test]
fn the_list_shows_the_branch_and_its_selection_stays_on_top_until_the_user_moves() {
    let home = Home::new();
    let arrive = |day: u32, title: &str| {
        let session = Claude::new(&format!("day{day}")).on(day).prompt(title).reply(&format!("Reply of day {day}"));
        session.with(json!({"gitBranch": "fix/cart"})).write(&home);
    };
    arrive(1, "Oldest");
    assert!(home.text(&["session", "list", "--format", "table"]).contains("shop     fix/cart  2      Oldest"));
    let mut terminal = Terminal::start(&home, &[]);
    terminal.shows("Reply of day 1").shows("fix/cart  shop");
    arrive(2, "Newer");
    terminal.shows("Reply of day 2").send("\x1b[B").shows("Reply of day 1");
    arrive(3, "Newest");
    terminal.shows("Newest").shows("▌ claude Oldest");
}
