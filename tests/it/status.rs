//! What running sessions are doing, with stand-ins for the agents' processes. `tests/lab` checks the real agents.

use std::fs::File;
use std::io::Write;
use std::process::{Child, Command, Stdio};

use everywhere::session::Time;
use portable_pty::{CommandBuilder, MasterPty, PtySize, native_pty_system};
use serde_json::{Value, json};

use crate::fixtures::{Claude, Codex, merged, thread};
use crate::home::Home;
use crate::terminal::Terminal;

const HOUR: i64 = 3_600_000;

/// A process that does nothing until it is dropped.
struct Sleeper(Child);

impl Sleeper {
    fn start() -> Self {
        Self(Command::new("cat").stdin(Stdio::piped()).spawn().unwrap())
    }

    fn report(&self, home: &Home, session: &str, fields: Value) {
        let file = merged(json!({"pid": self.0.id(), "sessionId": session}), fields);
        home.write(&format!(".claude/sessions/{}.json", self.0.id()), file.to_string());
    }
}

impl Drop for Sleeper {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A script that runs on a terminal under an agent's name, until it is dropped.
struct StandIn {
    child: Box<dyn portable_pty::Child + Send + Sync>,
    _terminal: Box<dyn MasterPty + Send>,
}

impl StandIn {
    fn start(home: &Home, name: &str, directory: &str) -> Self {
        let script = home.write(&format!("scripts/{name}"), "echo; read line");
        let interpreter = home.path.join("scripts/node");
        if !interpreter.exists() {
            std::fs::copy("/bin/bash", &interpreter).unwrap();
        }
        let pair = native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = CommandBuilder::new(interpreter);
        command.arg(script);
        command.env_clear();
        command.cwd(directory);
        // Another test's child may briefly hold the new copy open for writing.
        let child =
            std::iter::repeat_with(|| pair.slave.spawn_command(command.clone())).take(1000).find_map(Result::ok);
        Self { child: child.unwrap(), _terminal: pair.master }
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[track_caller]
fn status(home: &Home, id: &str) -> Value {
    home.show(id)["status"].clone()
}

#[test]
fn claude_codes_own_status_holds_only_while_its_process_lives() {
    let home = Home::new();
    Claude::new("a").prompt("One").reply("Done").write(&home);
    Claude::new("b").prompt("Two").write(&home);
    let mut process = Sleeper::start();
    for (reported, expected) in [("busy", "working"), ("waiting", "waiting"), ("idle", "idle")] {
        process.report(&home, "a", json!({"status": reported}));
        assert_eq!(status(&home, "a"), expected);
        assert_eq!(home.found(&format!("is:{expected}")), ["a"]);
        assert!(home.text(&["session", "list"]).contains(&format!("[{expected}] One")));
    }
    assert_eq!(home.found("-is:running"), ["b"]);
    assert!(home.show("b").get("status").is_none());

    // The id now belongs to a process that started after the file's.
    process.report(&home, "a", json!({"status": "busy", "startedAt": 1000, "procStart": "1"}));
    assert_eq!(status(&home, "a"), Value::Null);

    process.report(&home, "a", json!({"status": "busy"}));
    process.0.kill().unwrap();
    process.0.wait().unwrap();
    home.write(".claude/sessions/2.json", "{\"pid\":");
    assert_eq!(status(&home, "a"), Value::Null);
}

#[test]
fn a_limit_shows_until_it_resets_even_if_the_session_is_closed() {
    let home = Home::new();
    let now = Time::now();
    let stop = |id: &str, text: &str, fields: Value| {
        let error = json!({"isApiErrorMessage": true, "error": "rate_limit", "timestamp": now.precise()});
        let stopped = Claude::new(id).prompt("One").reply(text).with(merged(error, fields));
        // This record is longer than the first chunk that is read from the end.
        stopped.record(json!({"type": "last-prompt", "lastPrompt": "x".repeat(100_000)})).write(&home);
    };
    let reset = now.plus_millis(2 * HOUR);
    stop("new", "You've hit your limit", json!({"quotaLimits": {"resetsAt": reset.millis() / 1000}}));
    stop("over", "You've hit your limit", json!({"quotaLimits": {"resetsAt": now.millis() / 1000 - 60}}));
    stop("clock", &reset.utc().format("You're out of extra usage · resets %-I:%M%P (UTC)").to_string(), json!({}));
    let later = now.plus_millis(50 * HOUR).utc();
    stop("date", &later.format("Weekly limit reached · resets %b %-d, %-I%P (UTC)").to_string(), json!({}));
    stop("unknown", "API Error: Request rejected (429)", json!({}));

    assert_eq!(status(&home, "new"), "limited");
    assert_eq!(home.show("new")["resets_at"], reset.to_string());
    assert_eq!(home.show("clock")["resets_at"], reset.utc().format("%FT%R:00Z").to_string());
    assert_eq!(home.show("date")["resets_at"], later.format("%FT%H:00:00Z").to_string());
    assert_eq!(status(&home, "over"), Value::Null);
    assert_eq!(status(&home, "unknown"), Value::Null);
    let process = Sleeper::start();
    process.report(&home, "unknown", json!({"status": "idle"}));
    assert_eq!(status(&home, "unknown"), "limited");
}

#[test]
fn codex_is_judged_by_its_lock_and_the_end_of_its_rollout() {
    let home = Home::new();
    let id = thread(1);
    let lock = File::open(home.write(&format!(".codex/thread-writer-locks/{id}.lock"), "")).unwrap();
    let started = Codex::new(1, json!({})).event("task_started", json!({})).prompt("One");
    started.write(&home);
    assert_eq!(status(&home, &id), Value::Null);
    lock.lock().unwrap();
    let calling = |name: &str| started.clone().item("function_call", json!({"name": name, "call_id": "c"}));
    let resets_at = Time::now().millis() / 1000 + 600;
    let quota =
        json!({"rate_limits": {"primary": {"used_percent": 100.0, "window_minutes": 300, "resets_at": resets_at}}});
    let limit = json!({"error": {"message": "Stop.", "codex_error_info": "usage_limit_exceeded"}});
    for (rollout, expected) in [
        (started.clone(), "working"),
        (calling("apply_patch"), "waiting"),
        (calling("request_user_input"), "waiting"),
        (calling("wait_agent"), "working"),
        (started.clone().call("c", "apply_patch", json!({}), "Done"), "working"),
        (calling("apply_patch").event("turn_aborted", json!({})), "idle"),
        (started.clone().reply("Done").event("task_complete", json!({})), "idle"),
        (started.clone().event("token_count", quota).event("task_complete", limit), "limited"),
    ] {
        rollout.write(&home);
        assert_eq!(status(&home, &id), expected, "{}", rollout.lines.last().unwrap());
    }
    assert_eq!(home.show(&id)["resets_at"], Time::from_millis(resets_at * 1000).unwrap().to_string());
}

#[test]
fn gemini_is_matched_to_its_process_by_directory_and_time() {
    let home = Home::new();
    let shop = home.folder("shop");
    home.write(".gemini/tmp/shop/.project_root", &shop);
    let write = |id: &str, time: Time, last: Value| {
        let header = json!({"sessionId": id, "projectHash": "0", "startTime": time.precise(), "kind": "main"});
        let prompt = json!({"id": "1", "timestamp": time.precise(), "type": "user", "content": "One"});
        let last = merged(json!({"id": "2", "timestamp": time.precise()}), last);
        home.write_lines(&format!(".gemini/tmp/shop/chats/session-{id}.jsonl"), &[header, prompt, last]);
    };
    write("crashed", Time::now().plus_millis(-HOUR), json!({"type": "user", "content": "Two"}));
    let process = StandIn::start(&home, "gemini", &shop);
    assert_eq!(status(&home, "crashed"), Value::Null);
    let time = Time::now().plus_millis(100);
    let question = json!([{"id": "c", "name": "ask_user", "status": "scheduled"}]);
    for (last, expected) in [
        (json!({"type": "user", "content": "Two"}), "working"),
        (json!({"type": "gemini", "content": "", "toolCalls": question}), "waiting"),
        (json!({"type": "error", "content": "[API Error: Your quota will reset after 1h30m0s.]"}), "limited"),
        (json!({"type": "gemini", "content": "Done"}), "idle"),
    ] {
        write("open", time, last);
        let session = home.show("open");
        assert_eq!(session["status"], expected);
        if expected == "limited" {
            assert_eq!(session["resets_at"], time.plus_millis(HOUR * 3 / 2).to_string());
        }
    }
    assert_eq!(status(&home, "crashed"), Value::Null);
    drop(process);
    assert_eq!(status(&home, "open"), Value::Null);
}

#[test]
fn resume_starts_no_second_copy_unasked() {
    let home = Home::new();
    home.install_echo("claude");
    home.install_echo("codex");
    Claude::new("a").within(&home.folder("shop")).prompt("One").write(&home);
    let process = Sleeper::start();
    process.report(&home, "a", json!({"status": "idle"}));
    let refused = home.run(&["resume", "a"]);
    assert_eq!((refused.code, &*refused.out), (1, ""));
    assert!(refused.err.contains("--force opens it a second time"), "{}", refused.err);
    assert!(home.text(&["resume", "a", "--force"]).starts_with("claude ran"));
    assert!(home.text(&["resume", "a", "--cli", "codex"]).starts_with("codex ran"));
}

#[test]
fn the_browser_follows_a_session_rings_and_offers_the_way_on() {
    let home = Home::new();
    home.write(".config/everywhere/config.toml", "notify = true");
    home.install_echo("claude");
    home.install_echo("codex");
    Claude::new("a").within(&home.folder("shop")).prompt("Fix the cart").write(&home);
    let mut terminal = Terminal::start(&home, &[]);
    terminal.shows("Fix the cart");
    let process = Sleeper::start();
    process.report(&home, "a", json!({"status": "busy"}));
    terminal.shows("● 1 working").shows("● claude");
    assert!(!terminal.wrote("\x1b]9;"));
    process.report(&home, "a", json!({"status": "waiting"}));
    terminal.shows("◆ 1 waiting");
    assert!(terminal.wrote("\x1b]9;Claude Code is waiting: Fix the cart"));

    terminal.send("\r").shows("Already running").shows(&format!("process {}", process.0.id()));
    terminal.send("\r").until(|terminal| !terminal.screen().contains("Already running"));
    drop(process);
    terminal.until(|terminal| !terminal.screen().contains("waiting"));
    terminal.send("\x11").shows("Continue elsewhere").send("\r").shows("codex ran");
}

#[test]
fn opencode_is_judged_by_its_last_message() {
    let home = Home::new();
    let shop = home.folder("shop");
    let _process = StandIn::start(&home, "opencode", &shop);
    let database = rusqlite::Connection::open(format!("{}/opencode.db", home.folder(".local/share/opencode"))).unwrap();
    let now = Time::now().plus_millis(100);
    let time = now.millis();
    let schema = format!(
        "CREATE TABLE session_v2 (id PRIMARY KEY, parent_id, fork_session_id, directory, title, time_created, time_updated);
        CREATE TABLE session_message (id PRIMARY KEY, session_id, type, seq, time_created, time_updated, data);
        INSERT INTO session_v2 VALUES ('ses_a', NULL, NULL, '{shop}', 'Cart', {time}, {time});"
    );
    database.execute_batch(&schema).unwrap();
    let question = json!([{"type": "tool", "id": "c", "name": "question", "state": {"status": "running"}}]);
    let limit = json!({"type": "provider.rate-limit", "message": "Slow down.", "status": 429, "retryAfterMs": HOUR});
    let messages = [
        ("user", json!({"text": "One"}), "working"),
        ("assistant", json!({"content": question}), "waiting"),
        ("idle", json!({"outcome": "succeeded"}), "idle"),
        ("assistant", json!({"content": [], "retry": {"attempt": 2, "error": limit}}), "limited"),
        ("idle", json!({"outcome": "failed", "error": limit}), "limited"),
    ];
    for (number, (kind, data, expected)) in (1_i64..).zip(messages) {
        let data = merged(data, json!({"time": {"created": time}})).to_string();
        let sql = "INSERT INTO session_message VALUES ('msg_' || ?1, 'ses_a', ?2, ?1, ?3, ?3, ?4)";
        database.execute(sql, rusqlite::params![number, kind, time, data]).unwrap();
        assert_eq!(status(&home, "ses_a"), expected, "{data}");
    }
    assert_eq!(home.show("ses_a")["resets_at"], now.plus_millis(HOUR).to_string());
}

/// A write through a hard link in another folder makes no event, like a write to an open file on macOS.
#[test]
fn a_running_session_is_followed_without_file_events() {
    let home = Home::new();
    let session = Claude::new("a").prompt("Fix the cart");
    let link = format!("{}/link", home.folder("elsewhere"));
    std::fs::hard_link(session.write(&home), &link).unwrap();
    let process = Sleeper::start();
    process.report(&home, "a", json!({"status": "busy"}));
    let mut terminal = Terminal::start(&home, &[]);
    terminal.shows("● 1 working").shows("1 prompt");
    let mut grown = session;
    for reply in ["The total was off by one.", "The tax was wrong too."] {
        grown = grown.reply(reply);
        let mut file = File::options().append(true).open(&link).unwrap();
        writeln!(file, "{}", grown.rows.last().unwrap()).unwrap();
        terminal.shows(reply);
    }
}

#[test]
fn a_folded_chain_has_the_given_title_and_goes_to_its_running_session() {
    let home = Home::new();
    home.install_echo("claude");
    home.install_echo("codex");
    Claude::new("a").within(&home.folder("shop")).prompt("Fix the cart").write(&home);
    home.text(&["resume", "a", "--cli", "codex", "--no-launch"]);
    home.text(&["session", "rename", "a", "Walrus"]);
    let process = Sleeper::start();
    process.report(&home, "a", json!({"status": "waiting"}));
    let mut terminal = Terminal::start(&home, &[]);
    terminal.shows("◆ 1 waiting").shows("▸2 Walrus").send("\r").shows("Already running");
}
