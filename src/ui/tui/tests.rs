//! The browser without a terminal or threads: keys in, frames out.

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock};

use crossterm::event::{Event as Input, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use ratatui::backend::TestBackend;
use ratatui::buffer::Buffer;
use ratatui::layout::Size;
use ratatui::style::Color;
use serde_json::json;

use super::app::{App, Setup};
use super::event::{Effect, Event, Indexing, SearchRequest, Status, Work};
use super::keys::{Context, Key, Keymap};
use super::reader::{LoadedSession, Reader, Transcript};
use super::theme::{ColorDepth, Theme};
use super::view;
use super::workers::{self, Mailbox};
use crate::agents::demo::Demo;
use crate::features::history::History;
use crate::features::present::columns;
use crate::model::session::{Branch, Call, Session, Time, ToolKind, Turn, TurnKind};
use crate::platform::environment::Environment;
use crate::search::Filter;

const SIZES: [(u16, u16); 3] = [(60, 15), (90, 40), (140, 44)];

/// The demo's history, indexed under `target`, since a static is never cleaned up.
static HISTORY: LazyLock<History> = LazyLock::new(|| {
    let cache = std::env::current_exe().unwrap().with_extension("cache");
    let environment = Environment::at("/home/demo").with("XDG_CACHE_HOME", cache);
    let history = History::with_agents(environment, Demo::agents()).unwrap();
    history.rebuild(&mut |_| true).unwrap();
    history
});

struct Driver {
    app: App,
    copied: Vec<String>,
}

impl Driver {
    fn new(query: &str, (width, height): (u16, u16), depth: ColorDepth) -> Self {
        let keymap = Keymap::new(&HISTORY.config).unwrap();
        let theme = Theme { light: false, depth };
        let folders = HISTORY.folders.iter().map(|folder| (folder.agent, String::new())).collect();
        let environment = HISTORY.environment.clone();
        let setup = Setup {
            keymap,
            theme,
            environment,
            folders,
            filter_label: String::new(),
            target: None,
            directory: None,
            demo: true,
        };
        let mut driver = Self { app: App::new(setup, query, Size::new(width, height)), copied: Vec::new() };
        driver.finish(Work::Search(SearchRequest::first(query)));
        driver.send(Event::Indexing(Indexing::Idle));
        driver
    }

    fn send(&mut self, event: Event) {
        let mut events = VecDeque::from([event]);
        while let Some(event) = events.pop_front() {
            for effect in self.app.update(event) {
                match effect {
                    Effect::Work(job) => events.extend(work(job)),

                    Effect::Copy { text, .. } => self.copied.push(text),
                    _ => {}
                }
            }
        }
    }

    fn keys(&mut self, keys: &str) -> &mut Self {
        for key in keys.split_whitespace() {
            self.send(Event::Input(Input::Key(Key::parse(key).unwrap().into())));
        }
        self
    }

    /// Presses Enter, and returns the work for the resume menu without doing it, as if its worker were slow.
    fn enter_with_slow_worker(&mut self) -> Work {
        let mut effects = self.app.update(Event::Input(Input::Key(Key::parse("enter").unwrap().into())));
        let Some(Effect::Work(job @ Work::Resume(_))) = effects.pop() else { panic!("no menu was asked for") };
        job
    }

    fn finish(&mut self, job: Work) {
        for event in work(job) {
            self.send(event);
        }
    }

    fn mouse(&mut self, kind: MouseEventKind, column: u16, row: u16) {
        self.send(Event::Input(Input::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })));
    }

    /// Shows other turns in place of the selected session's.
    fn read(&mut self, turns: Vec<Turn>) -> &mut Self {
        self.read_session(Session { turns, ..Session::default() })
    }

    fn read_session(&mut self, session: Session) -> &mut Self {
        let main = &self.app.preview.reader.as_ref().unwrap().transcript().main;
        let document = LoadedSession { entry: main.entry.clone(), session };
        self.app.preview.reader =
            Some(Reader::new(Transcript::new(document, Vec::new()), self.app.setup.theme, (80, 20)));
        self.keys("tab")
    }

    fn buffer(&self) -> Buffer {
        let mut terminal = ratatui::Terminal::new(TestBackend::new(self.app.size.width, self.app.size.height)).unwrap();
        terminal.draw(|frame| view::draw(frame, &self.app)).unwrap().buffer.clone()
    }

    /// The frame as text, with the dates, which move with the clock, blanked.
    fn text(&self) -> String {
        static DATE: LazyLock<regex::Regex> =
            LazyLock::new(|| regex::Regex::new("20[0-9]{2}-[0-9]{2}-[0-9]{2} [0-9:]{5}").unwrap());
        let buffer = self.buffer();
        let row = |row: ratatui::layout::Rect| {
            let cells: Vec<&str> = row.positions().map(|at| buffer[at].symbol()).collect();
            let shown = (0..cells.len()).filter(|at| *at == 0 || columns::width(cells[at - 1]) < 2);
            shown.map(|at| cells[at]).collect::<String>().trim_end().to_owned()
        };
        DATE.replace_all(&buffer.area.rows().map(row).collect::<Vec<_>>().join("\n"), "YYYY-MM-DD hh:mm").into_owned()
    }

    /// Every screen of the reader, from the top.
    fn pages(&mut self) -> String {
        let mut pages = vec![self.keys("g").text()];
        while !self.app.preview.reader.as_ref().unwrap().at_end {
            pages.push(self.keys("space").text());
        }
        pages.join("\n\n")
    }
}

/// Runs a worker until it has answered one request.
fn work(job: Work) -> Vec<Event> {
    fn only<T>(request: T) -> crossbeam_channel::Receiver<T> {
        let (mailbox, requests) = Mailbox::new();
        mailbox.put(request);
        requests
    }
    let mut events = Vec::new();
    let tell = &mut |event| events.push(event);
    match job {
        Work::Search(request) => workers::search::serve(&HISTORY, &Filter::default(), &only(request), &|| {}, tell),
        Work::Load(load) => workers::load::serve(&HISTORY, &only(load), tell),
        Work::Stats(request, theme) => {
            workers::stats::serve(&HISTORY, &Filter::default(), &only((request, theme)), tell)
        }
        Work::Resume(job) => workers::resume::serve(&HISTORY, &only(job), tell),
        Work::MemoryJob(_) | Work::Compare(_) | Work::Embedding(_) => {}
        Work::Highlight(codes) => workers::highlight_all(&only(codes), tell),
    }
    events
}

/// Each kind of turn and call that the demo's first sessions lack.
fn other_turns() -> Vec<Turn> {
    let turn = |kind, text: &str| Turn::new(kind, None::<Time>, text);
    let call = |name: &str, kind, input, output: Option<&str>| Call {
        output: output.map(Into::into),
        ..Call::new(name, name, kind, input)
    };
    let step = call(
        "exec_command",
        ToolKind::Shell,
        json!({"command": ["sh", "-c", "for f in *; do\n\twc -l \"$f\"\ndone"]}),
        Some(""),
    );
    let patch = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n@@\n-x = 1\n+x = 2\n@@ def f():\n+    pass\n*** Delete File: c.py\n*** End Patch";
    let calls = vec![
        Call { steps: vec![step], ..call("exec", ToolKind::Script, json!("await run()"), Some("Script completed")) },
        call("apply_patch", ToolKind::Edit, json!(patch), Some("Success")),
        call(
            "read",
            ToolKind::Read,
            json!({"filePath": "Cargo.toml"}),
            Some("<file>\n00009| [package]\n00010| name = \"shop\"\n</file>"),
        ),
        call(
            "mcp__tracker__create",
            ToolKind::Mcp,
            json!({"title": "Bug", "labels": ["a", "b"], "steps": [{"do": "x\ny", "n": 1}]}),
            None,
        ),
    ];
    let markdown = "# Title\n\n- one\n  - [x] nested, with a [link](https://example.com)\n- <b>raw</b>\n\n---\n\n\
        | Name | What it does | Why | When | Who | Where |\n|---|---|---|---|---|---|\n| 日本語 | wraps inside its cell when there is no room | because of width | on narrow screens | the table layout | in the reader pane |";
    vec![
        turn(TurnKind::SlashCommand, "/review cart.py"),
        Turn {
            images: 1,
            ..turn(
                TurnKind::Prompt,
                "幅の広い文字と絵文字 👩‍👩‍👧 も\tタブも正しく折り返されることを確かめるための、少し長めの一文です。",
            )
        },
        turn(TurnKind::Prompt, &(1..20).map(|line| format!("pasted line {line}\n")).collect::<String>()),
        turn(TurnKind::Shell, "git status --short\n M cart.py"),
        Turn { calls, ..turn(TurnKind::Reply, markdown) },
        turn(TurnKind::Remark, "Not that file"),
        turn(TurnKind::Notice, "Interrupted by the user"),
        turn(TurnKind::Report, "Agent \"Audit\" finished\nNothing rounds."),
        turn(TurnKind::Compaction, "The **summary** so far."),
    ]
}

#[test]
fn frames_at_three_sizes() {
    for size in SIZES {
        let name = |what: &str| format!("{what}_{}x{}", size.0, size.1);
        let start = |query| Driver::new(query, size, ColorDepth::Palette);
        insta::assert_snapshot!(name("list"), start("").text());
        insta::assert_snapshot!(name("search"), start("ErrTokenReused").text());
        insta::assert_snapshot!(
            name("menus"),
            ["enter", "esc ctrl-y", "esc tab o", "esc ?", "esc :", "esc R"]
                .iter()
                .scan(start("race"), |it, keys| Some(it.keys(keys).text() + "\n\n"))
                .collect::<String>()
        );
        insta::assert_snapshot!(name("session_unfolded"), start("").keys("right down down tab a").pages());
        insta::assert_snapshot!(name("other_turns"), start("").read(other_turns()).pages());
        insta::assert_snapshot!(name("other_turns_unfolded"), start("").read(other_turns()).keys("a").pages());
    }
}

#[test]
fn other_branches_are_folded_until_a_hit_is_in_one() {
    let prompts = |texts: [&str; 2]| texts.map(|text| Turn::new(TurnKind::Prompt, None, text)).to_vec();
    let session = Session {
        turns: prompts(["First", "Second"]),
        branch_turns: prompts(["Try an otter", "Try a heron"]),
        branches: vec![Branch { after: 1, turns: 0..1 }, Branch { after: 2, turns: 1..2 }],
        ..Session::default()
    };
    let mut driver = Driver::new("", SIZES[0], ColorDepth::Palette);
    let folded = driver.read_session(session).text();
    assert!(folded.matches("▸ 1 turn on another branch").count() == 2 && !folded.contains("Try a"), "{folded}");
    let found = driver.keys("/ h e r o n enter").text();
    assert!(found.contains("Try a heron") && !found.contains("otter"), "{found}");
    assert!(!driver.keys("h").text().contains("Try a"));
}

#[test]
fn hits_are_visited_in_order_through_calls_and_subagents() {
    let mut driver = Driver::new("", SIZES[1], ColorDepth::Palette);
    driver.keys("right down down tab / r e v o k e enter");
    let current = |driver: &mut Driver, keys| {
        let reader = driver.keys(keys).app.preview.reader.as_ref().unwrap();
        reader.shown[reader.current_hit_row().unwrap()].row.line.to_string()
    };
    let visited = ["", "n", "n", "n", "n", "N"].map(|keys| current(&mut driver, keys));
    let expected = [
        "    A second use",
        "s.revokeFamily",
        "┃ ● A second use",
        "revokes the session",
        "    A second use",
        "revokes the session",
    ];
    assert!(visited.iter().zip(expected).all(|(row, part)| row.contains(part)), "{visited:#?}");
}

#[test]
fn prompts_are_jumped_to_and_code_is_copied() {
    let mut driver = Driver::new("", SIZES[0], ColorDepth::Palette);
    assert!(driver.keys("right down down tab ]").text().contains("▎❯ Why a lock"));
    driver.keys("j y 1 o k enter y m");
    assert_eq!(driver.copied[0], "const run = navigator.locks?.request ?? oncePerTab;");
    assert!(driver.copied[1].starts_with("Users get logged out"));
}

#[test]
fn a_file_is_copied_as_it_is_and_the_diff_keeps_the_place() {
    fn go_to_call(driver: &mut Driver, kind: ToolKind) {
        for _ in 0..100 {
            let current = driver.app.preview.reader.as_ref().and_then(Reader::current);
            if current.and_then(|(turn, part)| part.call(turn)).is_some_and(|call| call.kind == kind) {
                return;
            }
            driver.keys("j");
        }
        panic!("the session has no {kind:?}");
    }
    let mut driver = Driver::new("", SIZES[0], ColorDepth::Palette);
    driver.keys("right down down tab");
    go_to_call(&mut driver, ToolKind::Read);
    let conversation = driver.text();
    let diff = driver.keys("D").text();
    assert!(diff.contains("Net change of") && diff.contains("modified src/auth/session.ts"), "{diff}");
    assert_eq!(driver.keys("esc").text(), conversation);
    driver.keys("y enter");
    assert!(driver.copied[0].starts_with("export class Session"), "{}", driver.copied[0]);
    go_to_call(&mut driver, ToolKind::Write);
    driver.keys("y enter");
    assert!(!driver.copied[1].starts_with("@@") && !driver.copied[1].contains("\n+"), "{}", driver.copied[1]);
}

#[test]
fn the_mouse_selects_unfolds_and_scrolls() {
    let mut driver = Driver::new("", SIZES[2], ColorDepth::Palette);
    let click = MouseEventKind::Down(MouseButton::Left);
    driver.keys("right").mouse(click, 5, 4);
    let row = driver.text().lines().position(|line| line.contains("▸ Read")).unwrap();
    driver.mouse(click, 100, row as u16);
    assert!(driver.text().contains("export class Session") && driver.text().contains("Users get logged out"));
    driver.mouse(MouseEventKind::ScrollDown, 100, 20);
    assert!(!driver.text().contains("Users get logged out"));
}

#[test]
fn code_is_colored_and_no_color_means_none() {
    let colors = |depth| {
        let buffer = Driver::new("oncePerTab", SIZES[2], depth).buffer();
        let keyword = buffer.content.windows(9).find(|cells| {
            cells.iter().map(|cell| cell.symbol()).collect::<String>() == "const run"
                && cells[0].bg != Color::Indexed(236)
                && cells[0].fg != cells[6].fg
        });
        (keyword.is_some(), buffer.content.iter().flat_map(|cell| [cell.fg, cell.bg]).collect::<foldhash::HashSet<_>>())
    };
    let (colored, palette) = colors(ColorDepth::Palette);
    assert!(colored && palette.iter().all(|color| matches!(color, Color::Indexed(_) | Color::Reset)));
    assert_eq!(colors(ColorDepth::None).1.into_iter().collect::<Vec<_>>(), [Color::Reset]);
}

#[test]
fn the_selection_stays_on_its_session_as_the_list_fills_in() {
    let mut driver = Driver::new("", SIZES[2], ColorDepth::Palette);
    let selected = driver.keys("down down").app.list.current().unwrap().0.id;
    let mut found = driver.app.list.results.found.clone();
    found.reverse();
    let catalog = Arc::clone(&driver.app.list.results.catalog);
    driver.send(Event::Results(super::event::Results {
        generation: driver.app.request.generation,
        catalog,
        found,
        ..Default::default()
    }));
    assert!(driver.app.list.current().unwrap().0.id == selected && driver.app.list.selected > 2);
}

#[test]
fn keys_typed_while_the_resume_menu_is_built_reach_it() {
    let mut driver = Driver::new("", SIZES[2], ColorDepth::Palette);
    let job = driver.keys("down down down").enter_with_slow_worker();
    driver.keys("j enter");
    assert!(driver.app.menu.is_none() && driver.app.query.is_empty() && driver.text().contains("preparing…"));
    driver.finish(job);
    assert_eq!(driver.app.status, Some(Status::Done("With a real session, the agent would start now".to_owned())));
    assert!(driver.app.query.is_empty());
}

#[test]
fn a_slow_resume_menu_can_be_cancelled_or_quit() {
    let mut driver = Driver::new("", SIZES[2], ColorDepth::Palette);
    let cancelled = driver.enter_with_slow_worker();
    driver.keys("enter esc down");
    assert_eq!(driver.app.list.selected, 1);
    driver.enter_with_slow_worker();
    driver.finish(cancelled);
    assert!(driver.app.menu.is_none() && driver.app.status.is_none());
    let effects = driver.app.update(Event::Input(Input::Key(Key::parse("ctrl-c").unwrap().into())));
    assert!(matches!(effects[..], [Effect::End(super::Ending::Quit)]));
}

#[derive(Debug, Clone)]
enum Step {
    Key(Key),
    Resize(u16, u16),
    Mouse(MouseEventKind, u16, u16),
    Paste(String),
    Read(Vec<String>),
}

fn step() -> impl Strategy<Value = Step> {
    let keymap = Keymap::new(&Default::default()).unwrap();
    let keys: Vec<Key> =
        Context::ALL.iter().flat_map(|(context, _)| keymap.of(*context).flat_map(|(_, keys)| keys.to_vec())).collect();
    let mouse = prop::sample::select(vec![
        MouseEventKind::ScrollUp,
        MouseEventKind::ScrollDown,
        MouseEventKind::Down(MouseButton::Left),
    ]);
    let text = "(\\PC|[ \t\n\r|`*>#\x1b\u{301}-]|\n\n|- |1\\. |```|\\|-\\|-\\|\n|👩‍👩‍👧|語|token|[0-9]\t){0,60}";
    prop_oneof![
        12 => prop::sample::select(keys).prop_map(Step::Key),
        2 => (0_u16..170, 0_u16..50).prop_map(|(width, height)| Step::Resize(width, height)),
        2 => (mouse, 0_u16..170, 0_u16..50).prop_map(|(kind, column, row)| Step::Mouse(kind, column, row)),
        1 => "\\PC{0,3}|tok|e".prop_map(Step::Paste),
        1 => prop::collection::vec(text, 0..9).prop_map(Step::Read),
    ]
}

fn turns_of(texts: &[String]) -> Vec<Turn> {
    let mut turns = other_turns();
    turns.truncate(texts.len());
    for (turn, text) in turns.iter_mut().zip(texts) {
        turn.text = text.clone();
        turn.reasoning = text.chars().rev().take(20).collect();
        for call in &mut turn.calls {
            call.output = Some(text.as_str().into());
        }
        turn.calls.push(Call::new(
            "x",
            text,
            ToolKind::Edit,
            json!({"path": text, "old_string": texts[0], "new_string": text}),
        ));
    }
    turns.extend(texts.iter().map(|text| Turn::new(TurnKind::Reply, None, text)));
    turns
}

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn no_keys_sizes_or_text_break_the_browser(steps in prop::collection::vec(step(), 1..80)) {
        let mut driver = Driver::new("", SIZES[2], ColorDepth::True);
        for step in steps {
            match step {
                Step::Key(key) => driver.send(Event::Input(Input::Key(key.into()))),
                Step::Resize(width, height) => driver.send(Event::Input(Input::Resize(width, height))),
                Step::Mouse(kind, column, row) => driver.mouse(kind, column, row),
                Step::Paste(text) => driver.send(Event::Input(Input::Paste(text))),
                Step::Read(texts) if driver.app.preview.reader.is_some() => {
                    driver.read(turns_of(&texts));
                }
                Step::Read(_) => {}
            }
            prop_assert!(driver.buffer().content.iter().all(|cell| !cell.symbol().contains(char::is_control)));
        }
    }
}

#[test]
fn running_sessions_are_marked_and_counted_at_80_columns() {
    let mut driver = Driver::new("", (80, 24), ColorDepth::None);
    driver.send(Event::Statuses(HISTORY.look_at_agents()));
    let frame = driver.text();
    for expected in ["◆ 1 waiting  ⊘ 1  ● 1  ○ 1", "● gemini", "◆ opencode", "○ claude", "● working"] {
        assert!(frame.contains(expected), "{expected} is not in:\n{frame}");
    }
    assert!(driver.keys("enter").text().contains("Already running"));
    let frame = driver.keys("esc C S V").text();
    for expected in ["▌ ⊘ codex", "⊘ limited until ", "100% of 7d quota", "^q continue elsewhere"] {
        assert!(frame.contains(expected), "{expected} is not in:\n{frame}");
    }
}
