//! The commits and pull requests of a session.

use serde_json::{Value, json};

use crate::fixtures::{Claude, Codex, thread};
use crate::home::{Home, column};

/// Returns the hash and the subject of each commit that these commands, with their output, are found to make.
fn commits_of(commands: &[(&str, &str)]) -> Vec<String> {
    let home = Home::new();
    let start = Claude::new("work").prompt("Fix the cart");
    commands.iter().fold(start, |session, (command, output)| session.bash(command, output)).write(&home);
    lines(&home.show("work"))
}

fn lines(session: &Value) -> Vec<String> {
    let line =
        |commit: &Value| format!("{} {}", commit["hash"].as_str().unwrap_or("-"), commit["subject"].as_str().unwrap());
    session["commits"].as_array().into_iter().flatten().map(line).collect()
}

fn committing_session() -> Claude {
    let commit = "git add -A && git commit -m \"$(cat <<'EOF'\nRound the \"total\"\n\nIt's (nearly) right.\nEOF\n)\"";
    Claude::new("work")
        .prompt("Fix the cart")
        .bash(commit, "[fix/cart 1a2b3c4] Round the \"total\"\n 1 file changed")
        .bash("gh pr create --title 'Fix totals' --body x", "Warning: 1 change\nhttps://github.com/dev/shop/pull/65")
}

#[test]
fn commits_and_pull_requests_are_in_the_envelope_and_the_header() {
    let home = Home::new();
    committing_session().write(&home);
    let listed = &home.json(&["session", "list"])[0];
    let commit = json!({"hash": "1a2b3c4", "subject": "Round the \"total\"", "branch": "fix/cart", "turn": 1});
    assert_eq!(listed["commits"], json!([commit]));
    let url = "https://github.com/dev/shop/pull/65";
    let opened = json!({"number": 65, "url": url, "title": "Fix totals", "opened": true, "turn": 2});
    assert_eq!(listed["pull_requests"], json!([opened]));
    assert_eq!(home.show("work")["commits"][0]["message"], "Round the \"total\"\n\nIt's (nearly) right.");
    let shown = home.text(&["session", "show", "work", "--format", "text"]);
    assert!(shown.contains("Commit   1a2b3c4 Round the \"total\""), "{shown}");
    assert!(shown.contains(&format!("PR       #65 Fix totals ({url})")), "{shown}");
}

#[test]
fn a_commit_is_found_however_it_is_written() {
    for (command, output, expected) in [
        ("git -C ../shop -c a=b commit -am One", "[main (root-commit) 1a2b3c4] One", "1a2b3c4 One"),
        ("git commit -F notes.txt", "hook ran\n[detached HEAD 1a2b3c4] One", "1a2b3c4 One"),
        ("git commit -qm One && git status", "nothing to commit, working tree clean", "- One"),
        ("git commit -q -F - <<'EOF' && git log --oneline\nOne\nEOF", "1a2b3c4 (HEAD -> main) One", "1a2b3c4 One"),
        ("cat > m <<EOF\nOne\nEOF\ngit commit --quiet --file=m; git rev-parse --short HEAD", "1a2b3c4", "1a2b3c4 One"),
        ("M='One'; git commit -m \"$M\" 2>&1 | tail -1; git push", "To x\n  9999999..1a2b3c4  a -> a", "1a2b3c4 One"),
        ("bash -lc 'A=1 /usr/bin/git commit -q -m One -m Two'", "", "- One"),
        ("git revert --no-edit HEAD", "[main 1a2b3c4] Revert \"One\"", "1a2b3c4 Revert \"One\""),
    ] {
        assert_eq!(commits_of(&[(command, output)]), [expected], "{command}");
    }
    let logged = [("git commit -qm One", ""), ("git log -1", "commit 1a2b3c4d5e\nAuthor: Dev\n\n    One")];
    assert_eq!(commits_of(&logged), ["1a2b3c4d5e One"]);
}

#[test]
fn a_commit_that_failed_or_was_only_seen_is_not_the_sessions() {
    for (command, output) in [
        ("git commit -m One", "nothing to commit, working tree clean"),
        ("git commit -m One 2>&1 | tail -1", "fatal: failed to write commit object"),
        ("make test && git commit -m One; echo done", "2 tests failed\ndone"),
        ("git commit --dry-run -qm One", ""),
        ("grep 'git commit -m One' build.log", "[main 1a2b3c4] One"),
        ("cat > release.sh <<EOF\ngit commit -qm One\nEOF", ""),
        ("cd /tmp/trial && git init -q && git commit -m init", "[main (root-commit) 1a2b3c4] init"),
    ] {
        assert_eq!(commits_of(&[(command, output)]), [""; 0], "{command}");
    }
}

#[test]
fn an_amended_commit_is_listed_once() {
    let commands = [
        ("git commit -m One", "[main 1111111] One"),
        ("git commit -m Tow", "[main 2222222] Tow"),
        ("git commit --amend -m Two", "[main 3333333] Two"),
    ];
    assert_eq!(commits_of(&commands), ["1111111 One", "3333333 Two"]);
}

#[test]
fn codex_reports_a_slow_commit_when_it_is_polled() {
    let home = Home::new();
    let running = |job: u32| format!("Wall time: 1 seconds\nProcess running with session ID {job}\nOutput:\n");
    Codex::new(1, json!({}))
        .prompt("Fix the cart")
        .call("a", "exec_command", json!({"cmd": "git commit -m Refused"}), &running(7))
        .call("b", "write_stdin", json!({"session_id": 7}), "Process exited with code 1\nOutput:\nlint failed")
        .call("c", "exec_command", json!({"cmd": "git commit -m One"}), &running(8))
        .call("d", "write_stdin", json!({"session_id": 8}), &running(8))
        .call("e", "write_stdin", json!({"session_id": 8}), "Process exited with code 0\nOutput:\n[main 1a2b3c4] One")
        .write(&home);
    assert_eq!(lines(&home.show(&thread(1))), ["1a2b3c4 One"]);
}

#[test]
fn only_pull_requests_that_were_opened_or_linked_count() {
    let home = Home::new();
    let url = |number: u32| format!("https://github.com/dev/shop/pull/{number}");
    let answer = json!({"url": "https://api.github.com/repos/dev/shop/pulls/3", "html_url": url(3)});
    Claude::new("work")
        .prompt("Fix the cart")
        .bash("gh pr view 1 --json url -q .url", &url(1))
        .bash("gh pr create --fill", &format!("a pull request for branch \"a\" already exists:\n{}", url(2)))
        .call("mcp__github__create_pull_request", json!({"title": "Three"}), answer.to_string())
        .record(json!({"type": "pr-link", "prUrl": url(3)}))
        .record(json!({"type": "pr-link", "prUrl": url(4)}))
        .write(&home);
    let found = &home.show("work")["pull_requests"];
    assert_eq!(column(found, "url"), [url(3), url(4)]);
    assert_eq!([&found[0]["opened"], &found[1]["opened"]], [true, false]);
}

#[test]
fn a_fork_does_not_claim_its_parents_commits() {
    let home = Home::new();
    let parent = committing_session();
    parent.write(&home);
    let fork = parent.copied_as("fork").on(2).prompt("Go on").bash("git commit -m Two", "[main 2222222] Two");
    fork.write(&home);
    assert_eq!(lines(&home.show("fork")), ["2222222 Two"]);
    assert_eq!(lines(&home.json(&["session", "list"])[0]), ["2222222 Two"]);
}

#[test]
fn a_record_keeps_them_without_secrets() {
    let home = Home::new();
    let secret = format!("ghp_{}", "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8");
    let command = format!("git commit -m 'Use {secret}'");
    let transcript = committing_session().bash(&command, &format!("[main 2222222] Use {secret}")).write(&home);
    for arguments in [&["session", "list", "--redact"][..], &["session", "show", "work", "--redact"]] {
        let shown = home.json(arguments).to_string();
        assert!(shown.contains("2222222") && !shown.contains(&secret), "{shown}");
    }
    home.text(&["save", "work"]);
    std::fs::remove_file(transcript).unwrap();
    let record = home.show("work");
    assert_eq!(record["record"]["summary_only"], true);
    assert_eq!(column(&record["commits"], "hash"), ["1a2b3c4", "2222222"]);
    assert_eq!(record["pull_requests"][0]["title"], "Fix totals");
    assert!(record.to_string().contains("## Commits") && !record.to_string().contains(&secret), "{record}");
}

#[test]
fn a_commit_of_a_rewound_turn_still_counts() {
    let home = Home::new();
    let start = Claude::new("work").prompt("Fix the cart").reply("How?");
    let fork_point = start.rows[1]["uuid"].clone();
    let regretted = start.prompt("Round up").bash("git commit -m One", "[main 1111111] One");
    let session = regretted.prompt("Round down").with(json!({"parentUuid": fork_point}));
    session.bash("git commit -m Two", "[main 2222222] Two").write(&home);
    let shown = home.show("work");
    assert_eq!(lines(&shown), ["1111111 One", "2222222 Two"]);
    assert_eq!([&shown["commits"][0]["turn"], &shown["commits"][1]["turn"]], [1, 3]);
}

#[test]
fn a_pull_request_of_another_repository_has_its_name() {
    let home = Home::new();
    Claude::new("work")
        .prompt("Fix the cart totals")
        .bash("gh pr create --title Upstream", "https://github.com/acme/money/pull/2142")
        .bash("gh pr create --title Totals", "https://github.com/dev/shop/pull/64")
        .write(&home);
    let shown = home.text(&["session", "show", "work", "--format", "text"]);
    let digest = home.text(&["digest", "--since", "2026-03-01"]);
    for text in [shown, digest] {
        assert!(text.contains(" money#2142") && text.contains(" #64"), "{text}");
    }
}
