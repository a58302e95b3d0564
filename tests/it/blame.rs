//! `blame`, and `commit:` by a commit's content.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::fixtures::{Claude, Codex, thread, time};
use crate::home::{Home, column};
use crate::repo::git;
use crate::terminal::Terminal;

const CART: &str = "\
def total(items):
    prices = [item.price * item.count for item in items]
    return round(sum(prices), 2)
";
const DISCOUNT: &str = "\
def discounted(amount, percent):
    return amount - amount * percent / 100
";

fn write(session: Claude, path: &str, content: &str) -> Claude {
    session.call("Write", json!({"file_path": path, "content": content}), "File created.")
}

fn edit(session: Claude, path: &str, old: &str, new: &str) -> Claude {
    session.call("Edit", json!({"file_path": path, "old_string": old, "new_string": new}), "Updated.")
}

/// A home whose working directory is the folder `shop`. The session `cart` wrote [`CART`] on day 1, in another folder.
fn shop() -> Home {
    let mut home = Home::new();
    home.cwd = PathBuf::from(home.folder("shop"));
    let session = Claude::new("cart").prompt("Add up the cart").reply("I'll round to cents.");
    write(session, "/work/shop/src/cart.py", CART).write(&home);
    home
}

/// Commits all files at the end of this day, and returns the hash.
fn commit(home: &Home, day: u32, subject: &str) -> String {
    git(&home.cwd, &["init", "-q"]);
    git(&home.cwd, &["add", "-A"]);
    let repository = git2::Repository::open(&home.cwd).unwrap();
    let seconds = chrono::DateTime::parse_from_rfc3339(&time(day, 600)).unwrap().timestamp();
    let author = git2::Signature::new("Dev", "dev@example.com", &git2::Time::new(seconds, 0)).unwrap();
    let tree = repository.find_tree(repository.index().unwrap().write_tree().unwrap()).unwrap();
    let parent = repository.head().and_then(|head| head.peel_to_commit()).ok();
    repository.commit(Some("HEAD"), &author, &author, subject, &tree, &Vec::from_iter(&parent)).unwrap().to_string()
}

/// Returns the runs as text such as `1-3 cart, 4-4 -`.
#[track_caller]
fn runs(home: &Home, target: &str) -> String {
    let describe = |run: &Value| {
        format!("{}-{} {}", run["start"], run["end"], run["session"]["native_id"].as_str().unwrap_or("-"))
    };
    home.json(&["blame", target]).as_array().unwrap().iter().map(describe).collect::<Vec<_>>().join(", ")
}

#[test]
fn each_run_has_its_session_prompt_reply_and_commit() {
    let home = shop();
    home.write("shop/src/cart.py", CART);
    let first = commit(&home, 1, "Add the cart");
    let session = Claude::new("discount").on(2).prompt("Support discounts").reply("Shall I?").prompt("Yes, go ahead");
    let last_line = "    return round(sum(prices), 2)\n";
    edit(session, "/work/shop/src/cart.py", last_line, &format!("{last_line}\n{DISCOUNT}")).write(&home);
    home.write("shop/src/cart.py", format!("{CART}\n{DISCOUNT}\nprint('by hand')\n"));

    assert_eq!(runs(&home, "src/cart.py"), "1-3 cart, 4-6 discount, 7-8 -");
    let found = home.json(&["blame", "src/cart.py"]);
    assert_eq!(found[0]["commit"], first);
    assert_eq!(found[0]["prompt"], "Add up the cart");
    assert_eq!(found[0]["reply"], "I'll round to cents.");
    assert_eq!(
        home.show("cart")["turns"][found[0]["turn"].as_u64().unwrap() as usize]["tool_calls"][0]["name"],
        "Write"
    );
    assert_eq!(found[1]["prompt"], "Support discounts");
    assert!(found[1].get("commit").is_none());
    assert_eq!(found[2], json!({"start": 7, "end": 8}));
    for (target, expected) in
        [(":2", "2-2 cart"), (":3-5", "3-3 cart, 4-5 discount"), (":8-99", "8-8 -"), (":5:9", "5-5 discount")]
    {
        assert_eq!(runs(&home, &format!("src/cart.py{target}")), expected);
    }
    let printed = home.run(&["blame", "src/cart.py"]);
    for expected in ["claude  2026-03-01 10:00", &first[..8], "prompt: Add up the cart", "7-8  no session"] {
        assert!(printed.out.contains(expected), "{}", printed.out);
    }
    assert_eq!(printed.err, "2 sessions wrote 6 of 8 lines.\n");
}

#[test]
fn lines_are_found_after_a_formatter_and_a_rename_without_git() {
    let home = shop();
    let formatted = "\u{feff}def total(items):\r\n\tprices = [\r\n\t\titem.price * item.count\r\n\t\tfor item in items\r\n\t]\r\n\treturn round(\r\n\t\tsum(prices),\r\n\t\t2,\r\n\t)\r\n";
    home.write("shop/basket.py", formatted);
    assert_eq!(runs(&home, "basket.py"), "1-9 cart");

    let split = "const names = users\n  .filter((user) => user.active)\n  .map((user) => 'Dear ' + user.name);\n";
    write(Claude::new("names").prompt("Greet"), "C:\\work\\shop\\names.js", split).write(&home);
    home.write("shop/names.js", "const names = users.filter(user => user.active).map(user => \"Dear \" + user.name)\n");
    assert_eq!(runs(&home, "names.js"), "1-1 names");
}

#[test]
fn a_line_that_was_changed_later_belongs_to_whoever_changed_it() {
    let home = shop();
    home.write("shop/src/cart.py", CART.replace("in items]", "in items] or [0]"));
    assert_eq!(runs(&home, "src/cart.py"), "1-1 cart, 2-2 -, 3-3 cart");

    let session = Claude::new("part").on(2).prompt("Round less");
    edit(session, "src/cart.py", "sum(prices), 2", "sum(prices), 4").write(&home);
    let changed = CART.replace(", 2)", ", 4)");
    // Writing the whole file again does not take over the lines that it already had.
    write(Claude::new("again").on(3).prompt("Rewrite"), "src/cart.py", &format!("{changed}{DISCOUNT}")).write(&home);
    home.write("shop/src/cart.py", format!("{changed}{DISCOUNT}"));
    assert_eq!(runs(&home, "src/cart.py"), "1-2 cart, 3-3 part, 4-5 again");
}

#[test]
fn a_name_and_a_time_are_not_enough() {
    let home = shop();
    home.write("shop/src/cart.py", "class Cart:\n    pass\n");
    home.write("shop/src/discount.py", DISCOUNT);
    let hash = commit(&home, 1, "Write by hand");
    write(Claude::new("late").on(2).prompt("Rewrite"), "src/discount.py", DISCOUNT).write(&home);
    let refused = write(Claude::new("refused").prompt("Try"), "src/discount.py", DISCOUNT);
    let result = json!([{"type": "tool_result", "tool_use_id": "refused-1", "content": "Denied", "is_error": true}]);
    refused.with(json!({"message": {"role": "user", "content": result}})).write(&home);

    assert_eq!(runs(&home, "src/cart.py"), "1-2 -");
    assert_eq!(home.json(&["blame", "src/discount.py"]), json!([{"start": 1, "end": 2, "commit": hash}]));
    assert_eq!(home.run(&["blame", "src/cart.py"]).err, "No session wrote any line of src/cart.py.\n");
}

#[test]
fn patches_shell_commands_and_subagents_count_and_forks_do_not() {
    let home = shop();
    let patch = format!(
        "*** Begin Patch\n*** Update File: src/cart.py\n@@\n+{}*** End Patch",
        DISCOUNT.replacen('\n', "\n+", 1)
    );
    Codex::new(1, json!({})).prompt("Discount").call("c", "apply_patch", json!({"input": patch}), "Done").write(&home);
    let tax = "TAX_PERCENT = load_setting('tax_percent', default=19)\n";
    let script = format!("python3 - <<'EOF'\np = 'src/cart.py'\nopen(p, 'a').write('''\n{tax}''')\nEOF");
    let original = Claude::new("script").on(3).prompt("Tax").bash(&script, "").reply("Done");
    original.write(&home);
    original.copied_as("a-fork").prompt("Go on").write(&home);
    let ship = "SHIPPING = load_setting('shipping', default=5)\n";
    let helper = Claude::new("cart").on(4).prompt("Add shipping");
    helper.bash(&format!("cat >> src/cart.py <<'EOF'\n{ship}EOF"), "").write_subagent(&home, "agent-a");
    home.write("shop/src/cart.py", [CART, DISCOUNT, tax, ship].concat());
    assert_eq!(runs(&home, "src/cart.py"), format!("1-3 cart, 4-5 {}, 6-6 script, 7-7 cart/agent-a", thread(1)));
}

#[test]
fn commits_agree_with_git_across_a_merge_and_a_rename() {
    let home = shop();
    let path = "shop/src/cart.py";
    home.write(path, format!("import os\nimport sys\n{CART}"));
    commit(&home, 1, "Add the cart");
    git(&home.cwd, &["checkout", "-qb", "side"]);
    home.write(path, format!("import os\nimport sys\n{CART}{DISCOUNT}"));
    commit(&home, 2, "Add discounts");
    git(&home.cwd, &["checkout", "-q", "-"]);
    home.write(path, format!("import re\n{CART}"));
    commit(&home, 3, "Change the imports");
    git(&home.cwd, &["merge", "-q", "--no-edit", "side"]);
    git(&home.cwd, &["mv", "src/cart.py", "basket.py"]);
    git(&home.cwd, &["commit", "-qm", "Rename the cart"]);

    let mut commits = String::new();
    for run in home.json(&["blame", "basket.py"]).as_array().unwrap() {
        for _ in run["start"].as_u64().unwrap()..=run["end"].as_u64().unwrap() {
            commits += &format!("{}\n", run["commit"].as_str().unwrap());
        }
    }
    let by_git = git(&home.cwd, &["blame", "--root", "-l", "basket.py"]);
    assert_eq!(commits, by_git.lines().map(|line| format!("{}\n", &line[..40])).collect::<String>());
    assert_eq!(runs(&home, "basket.py"), "1-1 -, 2-4 cart, 5-6 -");
}

#[test]
fn bad_input_is_named() {
    let home = shop();
    home.write("shop/cart.py", CART);
    home.write("shop/logo.png", b"\x89PNG\0\0");
    home.write("shop/empty", "");
    home.pipe("shop/pipe");
    for (target, cause) in [
        ("gone.py:3", "there is no file gone.py"),
        (".", "is a folder"),
        ("logo.png", "is a binary file"),
        ("pipe", "not a regular file"),
        ("cart.py:4", "cart.py has no line 4: it has 3 lines"),
        ("cart.py:0", "counted from 1"),
        ("cart.py:3-2", "ends before it starts"),
        ("cart.py:1-2-3", "a range as 12-30"),
    ] {
        let error = home.failure(&["blame", target]);
        assert!(error.contains(cause), "{target}: {error}");
    }
    assert_eq!(home.json(&["blame", "empty"]), json!([]));
}

#[test]
fn excluded_and_forgotten_sessions_wrote_nothing() {
    let home = shop();
    home.write("shop/cart.py", CART);
    home.write(".config/everywhere/config.toml", "exclude = [\"/work/shop\"]");
    assert_eq!(home.json(&["blame", "cart.py", "--redact"]), json!([{"start": 1, "end": 3}]));
    assert_eq!(runs(&home, "cart.py"), "1-3 cart");
    home.text(&["forget", "--yes", "cart"]);
    assert_eq!(runs(&home, "cart.py"), "1-3 -");
}

#[test]
fn on_a_terminal_enter_opens_the_reader_on_the_edit() {
    let home = shop();
    home.write("shop/cart.py", format!("{CART}print('by \x1b]0;title\x07hand')\n"));
    let mut terminal = Terminal::start(&home, &["blame", "cart.py:4"]);
    terminal.shows("1 session wrote 3 of 4 lines").shows("print('by hand')").shows("No session wrote this line");
    terminal.send("N").shows("I'll round to cents.").send("\r").shows("▾ Write");
    terminal.send("q").shows("1 session wrote 3 of 4 lines").send("q").is_given_back();
    assert!(terminal.child.wait().unwrap().success());
}

#[test]
fn a_commit_finds_its_writer_then_its_committer_then_those_that_saw_it() {
    let mut home = shop();
    home.write("shop/src/cart.py", CART);
    let hash = commit(&home, 2, "Add the cart");
    let short = &hash[..7];
    let made = format!("[main {short}] Add the cart\n 1 file changed");
    Claude::new("committer").on(2).prompt("Commit").bash("git commit -m 'Add the cart'", &made).write(&home);
    Claude::new("reader").on(3).prompt("Review").bash("git log --oneline", &format!("{short} Add")).write(&home);
    Claude::new("other").on(4).prompt("Review something else").write(&home);

    let address = format!("https://github.com/acme/shop/commit/{hash}");
    for query in ["commit:HEAD", &format!("commit:{}", &hash[..5]), &hash, &hash.to_uppercase(), short, &address] {
        assert_eq!(home.found(query), ["cart", "committer", "reader"], "{query}");
    }
    let found = home.json(&["session", "search", "commit:HEAD", "--redact"]);
    assert_eq!(found[0]["hits"][0]["snippet"], "wrote 3 of the commit's changed lines");
    assert_eq!(found[2]["hits"][0]["snippet"], format!("{short} Add"));
    assert_eq!(home.found("commit:HEAD review"), ["reader"]);
    assert_eq!(home.found("review -commit:HEAD").len(), 2);
    Terminal::start(&home, &["--query", "commit:HEAD"]).shows("wrote 3 of the commit").shows("▾ Write");

    home.cwd = home.path.clone();
    assert_eq!(home.found(&format!("commit:{hash}")), ["committer", "reader"]);
}

#[test]
fn a_commit_with_no_written_line_is_found_by_what_it_removed_or_by_its_subject() {
    let home = shop();
    home.write("shop/src/cart.py", format!("{CART}{DISCOUNT}"));
    commit(&home, 1, "Add the cart");
    edit(Claude::new("remover").on(2).prompt("Drop discounts"), "src/cart.py", DISCOUNT, "").write(&home);
    home.write("shop/src/cart.py", CART);
    commit(&home, 2, "Drop discounts");
    for (id, day) in [("too-early", 2), ("locker", 3)] {
        Claude::new(id).on(day).prompt("Lock").bash("uv lock && git commit -qam 'Update the lock'", "").write(&home);
    }
    home.write("shop/uv.lock", "version = 2\n");
    commit(&home, 3, "Update the lock");
    assert_eq!(home.found("commit:HEAD~1"), ["remover"]);
    assert_eq!(home.found("commit:HEAD"), ["locker"]);
    assert_eq!(column(&home.json(&["session", "search", "commit:HEAD", "--redact"]), "native_id"), ["locker"]);
}

#[test]
fn a_commit_that_no_session_made_has_no_author() {
    let home = shop();
    home.write("shop/src/cart.py", DISCOUNT);
    let hash = commit(&home, 1, "Write by hand");
    Claude::new("reader").on(2).prompt("Review").bash("git log --oneline", &hash[..7]).write(&home);
    for (query, remark) in [
        ("commit:HEAD", "no session wrote the commit"),
        ("commit:nowhere", "unknown revision \"nowhere\""),
        ("pr:soon", "takes a number or an address"),
    ] {
        let outcome = home.run(&["session", "search", query]);
        assert!(outcome.out.is_empty() && outcome.err.contains(remark), "{query}: {}{}", outcome.out, outcome.err);
    }
    assert_eq!(home.found(&hash), ["reader"]);
}

#[test]
fn a_pull_request_finds_the_session_that_opened_it_first() {
    let home = Home::new();
    let address = "https://github.com/acme/shop/pull/65";
    let open = |id: &str, url: &str| Claude::new(id).prompt("Ship it").bash("gh pr create --fill", url).write(&home);
    open("opener", address);
    open("next", "https://github.com/acme/shop/pull/650");
    Claude::new("reviewer").on(2).prompt(format!("Review {address}")).write(&home);
    for query in ["pr:65", "pr:#65", "pr:Acme/shop#65", address, &format!("{address}/files#top")] {
        assert_eq!(home.found(query), ["opener", "reviewer"], "{query}");
    }
    assert!(home.found("pr:acme/blog#65").is_empty());
}
