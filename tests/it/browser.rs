use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::fixtures::{Claude, Codex, thread};
use crate::home::Home;
use crate::terminal::Terminal;

fn home() -> Home {
    let home = Home::new();
    Claude::new("a")
        .on(5)
        .within(&home.folder("shop"))
        .prompt("Fix the cart")
        .bash("make check", "all fine")
        .reply("Fixed")
        .write(&home);
    let session = Codex::new(1, json!({"cwd": home.folder("blog")})).prompt("Draft a post");
    session.call("c", "exec_command", json!({"cmd": "ls"}), "one\nmarmoset.md").reply("Drafted").write(&home);
    for name in ["claude", "codex"] {
        home.install_echo(name);
    }
    home
}

#[test]
fn type_pick_resume() {
    let home = home();
    home.install("codex", "echo \"codex ran in $(pwd) with $*\"; stty -a | grep -o -e '-*icanon'");
    let mut terminal = Terminal::start(&home, &[]);
    // All at once: Enter has to wait for the results of what was typed.
    terminal.shows("Draft a post").send("marmoset\r\r").is_given_back();
    terminal.shows(&format!("codex ran in {} with resume {}\nicanon", home.folder("blog"), thread(1)));
    assert!(terminal.child.wait().unwrap().success());
}

#[test]
fn a_result_opens_on_its_hit_inside_a_call() {
    let home = home();
    let mut terminal = Terminal::start(&home, &["--query", "marmoset"]);
    terminal.shows("output #1: one marmoset.md").shows("▾ exec_command ls").shows("│ marmoset.md");
}

#[test]
fn keys_narrow_the_list() {
    let mut home = home();
    Codex::new(2, json!({"source": "exec"})).prompt("Scripted job").write(&home);
    home.cwd = home.path.join("blog");
    let mut terminal = Terminal::start(&home, &[]);
    terminal.shows("1 headless hidden · 2 of 3").send("\x12").shows("Scripted job");
    terminal.send("\x14").shows("claude · with headless · 1 of 3").send("\x14").shows("codex · with headless · 2 of 3");
    terminal.send("\x0f").shows("blog · codex · with headless · 1 of 3");
}

#[test]
fn new_sessions_appear_and_an_open_one_follows_its_agent() {
    let home = home();
    let mut terminal = Terminal::start(&home, &[]);
    terminal.shows("Draft a post").send("\x1b[B").shows("Drafted");
    home.write_lines(
        ".gemini/tmp/p/chats/session-1.jsonl",
        &[
            json!({"sessionId": "g"}),
            json!({"id": "1", "type": "user", "content": "Brand new", "timestamp": "2026-04-01T00:00:00Z"}),
        ],
    );
    terminal.shows("Brand new").shows("▌ codex");
    let grown = (0..30).fold(Codex::new(1, json!({})).prompt("Draft a post"), |session, number| {
        session.prompt("More").reply(&format!("Part {number}"))
    });
    let path = home.path.join(".codex/sessions/2026/03/01").join(grown.name());
    let elsewhere = home.write_lines("draft", &grown.lines);
    std::fs::rename(elsewhere, &path).unwrap();
    terminal.shows("Part 29");
    // A file that is rewritten in place is empty for a moment.
    std::fs::write(path, "").unwrap();
    terminal.shows("2 sessions");
    grown.write(&home);
    terminal.shows("3 sessions").shows("▌ codex");
}

#[test]
fn with_no_sessions_it_says_where_it_looked_and_offers_the_demo() {
    let home = Home::new();
    let mut terminal = Terminal::start(&home, &[]);
    terminal.shows("~/.claude").shows("everywhere --demo").send("\r").shows("Fix token refresh race");
    terminal.send("\x03").is_given_back();
}

#[test]
fn the_menu_hands_a_session_to_another_agent_and_offers_another_directory() {
    let home = home();
    std::fs::remove_dir(home.path.join("shop")).unwrap();
    let mut terminal = Terminal::start(&home, &[]);
    terminal.shows("Fixed").send("\r").shows("is gone").send("\r").shows("1 prompt, 1 call, in full");
    assert!(!terminal.screen().contains("Gemini CLI"));
    terminal.send("j\r").shows(&format!("codex ran in {} with resume", home.path.display()));
    let mut terminal = Terminal::start(&home, &[]);
    terminal.shows("└─codex hand-off, 0 turns  ◂ here").send("\t<").shows("claude 3 turns  ◂ here");
}

#[test]
fn a_filter_with_several_matches_opens_the_browser() {
    let home = home();
    let mut terminal = Terminal::start(&home, &["resume", "--filter", "until:2027", "--cli", "codex", "--", "-v"]);
    terminal.shows("Fixed").send("\r\r").shows("Handing \"Fix the cart\"").shows(" -v");
}

#[test]
fn copying_goes_through_the_terminal() {
    let home = home();
    let mut terminal = Terminal::start(&home, &[]);
    terminal.shows("Fixed").send("\tjyc").shows("Copied the command");
    assert!(terminal.wrote("\x1b]52;c;bWFrZSBjaGVjaw=="));
}

#[test]
fn transcript_text_cannot_command_the_terminal() {
    let home = Home::new();
    let evil = "seen \x1b]0;pwned\x07\x1b]52;c;cHduZWQ=\x07 &#27;]0;pwned&#7;";
    Claude::new("a")
        .within(evil)
        .prompt(evil)
        .call(evil, json!({"x": evil}), evil)
        .reply(evil)
        .reply("The end")
        .write(&home);
    let mut terminal = Terminal::start(&home, &[]);
    terminal.shows("The end").send("\ta").shows("│ seen").send("o").shows("1 prompt ").send("\x03").is_given_back();
    assert!(!terminal.wrote("\x1b]0;") && !terminal.wrote("\x1b]52") && !terminal.wrote("pwned\x07"));
}

#[test]
fn keys_can_be_rebound_and_hints_follow() {
    let home = home();
    home.write(".config/everywhere/config.toml", "[keys]\nread = [\"ctrl-o\"]");
    let mut terminal = Terminal::start(&home, &[]);
    terminal.shows("^o read").shows("Fixed").send("\x0f").shows("esc back");
    home.write(".config/everywhere/config.toml", "[keys]\nread = [\"hyper-x\"]");
    Terminal::start(&home, &[]).shows("line 2, at `read`");
}

#[test]
fn it_survives_resizing_and_gives_the_terminal_back_on_signals() {
    let home = home();
    let mut terminal = Terminal::start(&home, &[]);
    let pid = Pid::from_raw(terminal.child.process_id().unwrap() as i32).unwrap();
    terminal.shows("┬").shows("Fixed").resize(15, 60);
    terminal.until(|it| {
        it.screen().contains("f1 help") && it.screen().contains("❯ Fix the cart") && !it.screen().contains('┬')
    });
    // With no shell to take over, the system ignores the stop, so the browser goes straight on.
    terminal.raw.clear();
    terminal.send("\x1a").until(|it| it.wrote("\x1b[?1049l") && it.wrote("\x1b[?1049h") && it.wrote("help"));
    kill_process(pid, Signal::TERM).unwrap();
    assert!(terminal.is_given_back().child.wait().unwrap().success());
}

#[test]
fn keys_save_and_sync() {
    let home = Home::with_git();
    crate::memory::session("first").write(&home);
    home.text(&["sync", "--remote", &home.bare()]);
    let mut terminal = Terminal::start(&home, &[]);
    terminal.shows("Why are shoppers").send("\x13").shows("#shoppers").send("\t").shows("1 not pushed");
    terminal.send("\x07").shows("commits pushed: 1");
}

#[test]
fn the_stats_screen_adds_up_what_the_query_matches() {
    let home = home();
    let mut terminal = Terminal::start(&home, &["--query", "cart"]);
    terminal.shows("Fix the cart").send("\x1bOQ").shows("1 session · 1 prompt · 30 tokens · <$0.01 at API list prices");
    terminal.shows("Prompts, at most 1 a day").shows("2026-03-05 to 2026-03-05").send("G").shows("shell.exec");
}

#[test]
fn the_top_of_the_list_is_drawn_before_the_index_opens_and_keys_wait_for_the_real_one() {
    let home = home();
    home.text(&["index"]);
    let holder = rusqlite::Connection::open(crate::indexing::index_file(&home)).unwrap();
    holder.execute_batch("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE").unwrap();
    let mut terminal = Terminal::start(&home, &[]);
    terminal.shows("Draft a post").send("\r\r");
    assert!(!terminal.screen().contains("Fixed"));
    drop(holder);
    terminal.is_given_back().shows("claude ran in");
}

#[test]
fn the_terminals_color_is_picked_out_from_among_the_keys() {
    let home = home();
    let color_of_agent = |answer: &str| {
        let mut terminal = Terminal::start(&home, &[]);
        terminal.until(|it| it.wrote("\x1b]11;?")).send(&format!("mar{answer}moset"));
        terminal.shows("❯ marmoset").shows("output #1: one marmoset.md").cell(2, 2).fgcolor()
    };
    let [dark, light] = ["\x1b]11;rgb:0000/1111/0000\x07", "\x1b]11;rgb:ffff/FFFF/eeee\x1b\\"].map(color_of_agent);
    assert!(dark == color_of_agent("") && dark != light);
}
