//! What shell commands do to a file that a session wrote.

use serde_json::json;

use super::{FILE, refusal, session};
use crate::home::{Home, column};

fn home_after(command: &str) -> Home {
    let home = Home::new();
    session("a").writes(FILE, "first\n").bash(command, "").write(&home);
    home
}

#[test]
fn commands_with_an_exact_effect_are_replayed() {
    for (command, expected) in [
        ("cat > cart.py <<'EOF'\ncost = $5\n  EOF\nEOF\npython cart.py", "cost = $5\n  EOF\n"),
        ("cat <<-END >>cart.py\n\tsecond\n\tEND", "first\nsecond\n"),
        ("cd .. && cat << \"E\" | tee -a shop/cart.py >/dev/null\nsecond\nE", "first\nsecond\n"),
        ("(cd /tmp && ls); DIR=/work/shop; echo 'x = {}' > \"$DIR/cart.py\"", "x = {}\n"),
        ("(cd /tmp && ls); printf 'a\\tb\\n' >> cart.py", "first\na\tb\n"),
        ("cp cart.py old.py; echo gone > cart.py; mv old.py cart.py", "first\n"),
        ("rm -rf /work/shop", "first\n"),
        ("git commit -m \"$(cat <<'EOF'\nDon't run: echo > cart.py\nEOF\n)\"", "first\n"),
        ("git checkout -b next && gofmt -w . && black --check . && sed -n 1p cart.py 2>&1 | wc", "first\n"),
    ] {
        assert_eq!(home_after(command).text(&["recover", FILE]), expected, "{command}");
    }
}

#[test]
fn commands_that_may_change_the_file_make_it_partial() {
    for (command, program) in [
        ("sed -i '' 's/a/b/' cart.py", "sed"),
        ("perl -pi -e 's/a/b/' *.py", "perl"),
        ("uv run ruff format", "ruff"),
        ("npm run lint:fix", "npm lint:fix"),
        ("make lint", "make lint"),
        ("git -C /work/shop reset --hard", "git reset"),
        ("git checkout HEAD~1 -- cart.py", "git checkout"),
        ("sort names >> cart.py", "sort"),
        ("python3 - <<'E'\nopen('cart.py', 'w').write('x')\nE", "python3"),
        ("find . -name '*.py' | xargs sed -i s/a/b/", "sed"),
        ("cat > cart.py <<EOF\nhome = '$HOME'\nEOF", "cat"),
    ] {
        let home = home_after(command);
        let message = refusal(&home, &["recover", FILE]);
        assert!(message.contains(&format!("`{program}` may have changed it")), "{command}: {message}");
        assert!(!home.text(&["recover", FILE, "--partial"]).is_empty());
        assert_eq!(home.text(&["recover", FILE, "--version", "1"]), "first\n");
        let list = home.json(&["recover", FILE, "--list"]);
        assert_eq!(list.as_array().unwrap().iter().filter(|version| version["complete"] == true).count(), 1);
    }
}

#[test]
fn a_later_read_settles_the_doubt() {
    let home = Home::new();
    session("a").writes(FILE, "a=1\n").bash("black .", "").bash("cat cart.py", "a = 1").write(&home);
    assert_eq!(home.text(&["recover", FILE]), "a = 1\n");
    assert_eq!(column(&home.json(&["recover", FILE, "--list"]), "action"), ["write", "unknown", "read"]);
}

#[test]
fn a_here_document_is_found_where_the_agent_was() {
    let home = Home::new();
    session("a").within("/work/shop/docs").bash("cat > notes <<'E'\nhello\nE", "").write(&home);
    assert_eq!(home.text(&["recover", "/work/shop/docs/notes"]), "hello\n");
    assert_eq!(home.json(&["session", "files", "/work/shop/docs/notes"])[0]["files"][0]["changed"], json!(true));
}

#[test]
fn a_renamed_file_keeps_its_content() {
    let home = Home::new();
    session("a").writes(FILE, "one\n").write(&home);
    let basket = "/work/shop/basket.py";
    session("b").on(2).bash("git mv cart.py basket.py", "").edits(basket, "one", "two").write(&home);
    assert_eq!(home.text(&["recover", basket]), "two\n");
    assert_eq!(home.text(&["recover", FILE]), "one\n");
}

#[test]
fn a_session_that_only_ran_a_command_on_the_file_counts() {
    let home = Home::new();
    session("a").writes(FILE, "one\n").write(&home);
    session("b").on(2).bash("echo two >> cart.py", "").write(&home);
    assert_eq!(home.text(&["recover", FILE]), "one\ntwo\n");
    session("c").on(3).bash("sed -i 1d cart.py", "").write(&home);
    assert!(refusal(&home, &["recover", FILE]).contains("`sed` may have changed it"));
}

#[test]
fn a_command_that_failed_wrote_its_file_only_if_it_got_that_far() {
    let outcome = |command: &str, output: &str| {
        let home = Home::new();
        let mut failed = session("a").writes(FILE, "first\n").bash(command, output);
        failed.rows.last_mut().unwrap()["message"]["content"][0]["is_error"] = json!(true);
        failed.write(&home);
        home.run(&["recover", FILE]).out
    };
    let write = "cat > cart.py <<'E'\nsecond\nE\npytest";
    assert_eq!(outcome(write, "Exit code 1\n1 failed"), "second\n");
    assert_eq!(outcome(write, "The user doesn't want to proceed with this tool use."), "first\n");
    assert_eq!(outcome(&format!("make && {write}"), "Exit code 2"), "");
}

#[test]
fn a_command_that_may_not_run_once_or_may_overwrite_the_file_makes_it_partial() {
    for command in [
        "test -f cart.py || echo new > cart.py",
        "test -f cart.py ||\n { ls; echo new > cart.py; }",
        "test -f cart.py || (ls; echo new > cart.py)",
        "if [ ! -f cart.py ]; then cat > cart.py <<EOF\nnew\nEOF\nfi",
        "case $1 in a) ls;; b) echo new > cart.py;; esac",
        "echo new > j.py; cp -n j.py cart.py",
        "false && echo gone > cart.py; true",
        "false && cd . && echo gone > cart.py || true",
        "[ -f cart.py ] && exit 0; echo new > cart.py",
        "for i in 1 2 3; do echo x >> cart.py; done",
        "for f in *.py; do echo x >> $f; done",
        "reset() { ls; echo new > cart.py; }",
        "function reset { ls; echo new > cart.py; }",
        "bash -c 'echo z > cart.py'",
        "> cart.py",
        "truncate -s 0 cart.py",
        "sort -o cart.py cart.py",
        "curl -ocart.py https://example.com/a",
        "dd if=b of=cart.py",
        "awk -i inplace '{print 1}' cart.py",
        "python3 fix.py cart.py",
        "npx some-tool cart.py",
    ] {
        assert!(refusal(&home_after(command), &["recover", FILE]).contains("may be incomplete"), "{command}");
    }
}

#[test]
fn commands_that_surely_ran_or_only_read_leave_it_complete() {
    for (command, expected) in [
        ("mkdir -p d && cat > cart.py <<EOF\nnew\nEOF\nls", "new\n"),
        ("npm init -y && echo new > cart.py", "new\n"),
        ("cd /work/shop || exit 1\nif true; then ls; fi; f() { ls; }; echo new > cart.py", "new\n"),
        ("python3 cart.py; uv run pytest cart.py; sort cart.py; awk 1 cart.py; git add cart.py; tool .", "first\n"),
    ] {
        assert_eq!(home_after(command).text(&["recover", FILE]), expected, "{command}");
    }
}

#[test]
fn a_file_moves_with_its_folder() {
    let home = Home::new();
    session("a").writes("/work/shop/lib/a.py", "one\n").write(&home);
    session("b").on(2).bash("git mv lib pkg", "").write(&home);
    assert_eq!(home.text(&["recover", "pkg/a.py"]), "one\n");
    session("c").on(3).bash("mv pkg app", "").edits("/work/shop/app/a.py", "one", "two").write(&home);
    assert_eq!(home.text(&["recover", "/work/shop/app/a.py"]), "two\n");
    assert_eq!(home.run(&["recover", "/work/shop/other/a.py"]).code, 3);

    let list = home_after("git mv cart.py basket.py").json(&["recover", FILE, "--list"]);
    assert_eq!(column(&list, "action"), ["write", "move"]);
    assert_eq!(list[1]["moved_to"], "/work/shop/basket.py");
}

#[test]
fn a_windows_directory_may_have_the_extended_prefix() {
    let home = Home::new();
    session("a").within(r"\\?\C:\Users\dev\shop").bash("cat > src/b.py <<E\none\nE", "").write(&home);
    assert_eq!(home.text(&["recover", "/mnt/c/Users/dev/shop/src/b.py"]), "one\n");
}
