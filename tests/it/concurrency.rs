//! The browser, the sweep, hooks, searches and the MCP server at once, on one home. With `--nocapture` it prints the
//! waits, and `EVERYWHERE_TEST_ROUNDS` makes it longer.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::capture::{session, start_hook, wait_for_jobs};
use crate::fixtures::Claude;
use crate::home::Home;
use crate::mcp::Client;
use crate::populated_home::populated_home;
use crate::repo::{assert_sound, git};
use crate::rng;
use crate::terminal::Terminal;

/// Does `act` while `is_running`, and prints how long it took.
fn repeat(name: &str, is_running: impl Fn(usize) -> bool, mut act: impl FnMut(usize)) {
    let mut waits = Vec::new();
    while waits.is_empty() || is_running(waits.len()) {
        let started = Instant::now();
        act(waits.len());
        waits.push(started.elapsed());
        thread::sleep(Duration::from_millis(100));
    }
    waits.sort();
    println!(
        "{name}: {} times, median {:.0?}, slowest {:.0?}",
        waits.len(),
        waits[waits.len() / 2],
        waits[waits.len() - 1]
    );
}

fn browse(home: &Home, is_running: impl Fn(usize) -> bool) {
    let mut terminal = Terminal::start(home, &[]);
    terminal.shows("Tidy up");
    repeat("typing to a hit", is_running, |at| {
        let [(query, title), (_, other)] = [at, at + 1].map(|at| [("mutex", "Why are"), ("tidy", "Tidy up")][at % 2]);
        terminal.send(&format!("\x15{query}")).until(|it| it.screen().contains(title) && !it.screen().contains(other));
    });
    assert!(!terminal.wrote("cannot") && !terminal.wrote("locked"), "{}", String::from_utf8_lossy(&terminal.raw));
}

#[test]
fn browser_sweep_hooks_and_searches_run_together() {
    let home = &populated_home();
    let rounds = rng::rounds(8);
    let is_over = AtomicBool::new(false);
    for at in 0..rounds * 10 {
        Claude::new(&format!("old{at}")).prompt("Build it").bash("make", &"a line of output\n".repeat(500)).write(home);
    }
    home.text(&["sweep"]);
    let is_running = |_| !is_over.load(Ordering::Relaxed);
    thread::scope(|scope| {
        scope.spawn(|| browse(home, is_running));
        scope.spawn(|| repeat("sweep", is_running, |_| assert_eq!(home.run(&["sweep"]).err, "")));
        scope.spawn(|| repeat("search", is_running, |_| assert_eq!(home.found("mutex"), ["first"])));
        let mut client = Client::ready(home);
        scope.spawn(move || {
            repeat("MCP", is_running, |_| {
                client.call("show_session", json!({"id": "first"}));
            })
        });
        let agent = scope.spawn(|| {
            let end_session = |at| {
                session(&format!("s{at}x"), 3, 0).write(home);
                assert!(start_hook(home, "SessionEnd", &format!("s{at}x")).wait().unwrap().success());
            };
            repeat("hook", |done| done < rounds, end_session);
            wait_for_jobs(home);
        });
        let outcome = agent.join();
        is_over.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
    home.text(&["sweep"]);
    wait_for_jobs(home);
    assert_eq!(std::fs::read_to_string(home.path.join(".local/state/everywhere/log")).unwrap_or_default(), "");
    assert_sound(&home.repo());
    assert_eq!(
        git(&home.path.join("remote.git"), &["ls-tree", "-r", "main"]).matches("/summary.md").count(),
        rounds + 1
    );
}

#[test]
fn mcp_finds_an_id_while_another_process_rebuilds_the_index() {
    let home = &populated_home();
    let mut client = Client::ready(home);
    thread::scope(|scope| {
        let rebuilds = scope.spawn(|| {
            for _ in 0..rng::rounds(10) {
                home.text(&["index", "--rebuild"]);
            }
        });
        while !rebuilds.is_finished() {
            assert!(client.call("show_session", json!({"id": "first"})).contains("shoppers"));
            thread::sleep(Duration::from_millis(5));
        }
    });
}
