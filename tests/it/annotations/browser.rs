//! The keys that keep the list in order, and the command palette.

use serde_json::json;

use super::home;
use crate::home::Home;
use crate::terminal::Terminal;

const PALETTE: &str = "\0";
const DOWN: &str = "\x1b[B";
const RIGHT: &str = "\x1b[C";
const LEFT: &str = "\x1b[D";

fn start(home: &Home) -> Terminal {
    let mut terminal = Terminal::start(home, &[]);
    terminal.shows("Tune the cart");
    terminal
}

#[test]
fn keys_rename_tag_and_pin_the_selected_session() {
    let home = home();
    let mut terminal = start(&home);
    terminal.send(&format!("{DOWN}\x1br\x15Quokka jig\r\x1btblog q1\r\x1bp"));
    terminal.until(|it| it.screen().lines().nth(2).is_some_and(|row| row.contains("★ Quokka jig #blog #q1")));
    assert_eq!(home.show("banana")["tags"], json!(["blog", "q1"]));
    assert_eq!(home.listed(&[]), ["banana", "apple", "cherry"]);
}

#[test]
fn a_key_that_is_typed_ahead_hides_the_next_session() {
    let home = home();
    let mut terminal = start(&home);
    terminal.send("\x1bh\x1bh").shows("1 of 3");
    assert_eq!(home.listed(&[]), ["cherry"]);
    terminal.send("is:hidden").shows("2 of 3").send("\x1bh").shows("No longer hidden");
    assert_eq!(home.listed(&[]), ["apple", "cherry"]);
}

#[test]
fn an_edit_by_another_process_appears_by_itself() {
    let home = home();
    let mut terminal = start(&home);
    home.text(&["session", "rename", "cherry", "Quokka"]);
    terminal.shows("Quokka");
}

#[test]
fn a_hand_off_chain_is_one_row_that_unfolds() {
    let home = home();
    home.install_echo("codex");
    home.text(&["resume", "apple", "--cli", "codex", "--no-launch"]);
    let mut terminal = start(&home);
    terminal.shows("codex  ▸2 Fix the cart").shows("4 sessions");
    assert!(!terminal.screen().contains("claude │ Fix"));
    terminal.send(RIGHT).shows("claude │ Fix the cart").send(DOWN).send(LEFT).shows("▌ codex  ▸2 Fix the cart");
    terminal.send("\x1bh").shows("2 of 4");
    assert_eq!(home.listed(&[]), ["banana", "cherry"]);
}

#[test]
fn the_palette_shows_an_action_with_its_key_and_runs_it() {
    let home = home();
    home.write(".config/everywhere/config.toml", "[keys]\nlist_pin = [\"f9\"]\n");
    let mut terminal = start(&home);
    terminal.send(PALETTE).send("unpin").until(|it| {
        let screen = it.screen();
        screen.lines().any(|row| row.contains("▌ Pin or unpin") && row.contains("f9"))
    });
    terminal.send("\r").shows("★ Fix the cart");
    // `j` and `q` would move and close in any other menu.
    terminal.send(PALETTE).send("jq").shows("No action matches").send("\r\x15outline").shows("o in the reader");
    terminal.send("\r").shows("╭ 1 prompt");
}
