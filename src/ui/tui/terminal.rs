//! Taking over the terminal, and restoring it whatever happens.

use std::io::{self, BufWriter, Stdout};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, Sender};
use crossterm::event::{
    self, DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture, MouseEventKind,
};
use crossterm::style::Print;
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use ratatui::backend::{Backend as _, CrosstermBackend};
use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::{Rect, Size};
use ratatui::{Frame, Terminal};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;

use super::background::{self, BackgroundParser};
use super::event::Event;
use super::theme::{ColorDepth, Theme};
use crate::features::history::History;
use crate::features::present::columns;
use crate::model::config;

/// Keeps the terminal in raw mode, on the alternate screen. The terminal is restored when this is dropped.
pub struct TerminalGuard {
    mouse: bool,
}

pub struct Screen {
    terminal: Terminal<Backend>,
    guard: TerminalGuard,
}

type Backend = CrosstermBackend<BufWriter<Stdout>>;

fn backend() -> Backend {
    CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout()))
}

fn set_up(mouse: bool) -> io::Result<()> {
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste)?;
    if mouse { execute!(io::stdout(), EnableMouseCapture) } else { Ok(()) }
}

fn restore() {
    if terminal::is_raw_mode_enabled().unwrap_or(true) {
        let _ = execute!(io::stdout(), DisableMouseCapture, DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
        let _ = terminal::disable_raw_mode();
    }
}

impl TerminalGuard {
    /// Also returns the signals, which from here on no longer end the program.
    pub fn new(mouse: bool) -> Result<(Self, Signals)> {
        let default_hook = std::panic::take_hook();
        // The panics of other threads are caught, and reported as errors.
        std::panic::set_hook(Box::new(move |panic| {
            if thread::current().name() == Some("main") {
                restore();
                default_hook(panic);
            }
        }));
        let signals = Signals::new([SIGTERM, SIGHUP, SIGINT])?;
        let guard = Self { mouse };
        set_up(mouse).context("cannot take over the terminal")?;
        Ok((guard, signals))
    }

    /// Draws a part of the screen, for less than it costs to make a [`Screen`].
    pub fn draw_early(&self, part: &Buffer) -> Result<()> {
        // The cell after a wide character is covered by it.
        let mut follows_wide = false;
        let mut cells = Vec::new();
        for at in part.area.positions() {
            let cell = &part[at];
            if !follows_wide && *cell != Cell::EMPTY {
                cells.push((at.x, at.y, cell));
            }
            follows_wide = columns::width(cell.symbol()) >= 2;
        }
        let mut backend = backend();
        backend.hide_cursor()?;
        backend.draw(cells.into_iter())?;
        Ok(backend.flush()?)
    }

    /// Asks for the color of the background, unless that does not matter or is configured. Returns how long the answer
    /// may take.
    pub fn ask_background(&self, history: &History, theme: Theme) -> Result<Option<Duration>> {
        let should_ask = history.config.theme == config::Theme::Auto && theme.depth != ColorDepth::None;
        if should_ask {
            execute!(io::stdout(), Print(background::QUERY))?;
        }
        let is_remote = history.environment.variable("SSH_TTY").is_some();
        Ok(should_ask.then_some(Duration::from_millis(if is_remote { 1000 } else { 100 })))
    }
}

impl Drop for TerminalGuard {
    fn drop(&mut self) {
        restore();
    }
}

/// Starts the threads that turn input and signals into events. They stop when the browser no longer receives.
pub fn listen(mut signals: Signals, mut parser: BackgroundParser, events: &Sender<Event>) {
    let sender = events.clone();
    thread::spawn(move || {
        for _ in signals.forever() {
            if sender.send(Event::Quit).is_err() {
                return;
            }
        }
    });
    let sender = events.clone();
    thread::spawn(move || {
        while let Ok(input) = event::read() {
            let is_mouse_motion = input
                .as_mouse_event()
                .is_some_and(|mouse| matches!(mouse.kind, MouseEventKind::Moved | MouseEventKind::Drag(_)));
            if is_mouse_motion {
                continue;
            }
            for event in parser.feed(input) {
                if sender.send(event).is_err() {
                    return;
                }
            }
        }
        // The terminal is gone.
        let _ = sender.send(Event::Quit);
    });
}

/// Waits for the terminal to report its background, if that is still to come. A report that came after the program has
/// ended would be typed into the shell or the agent.
pub fn await_background(events: &Receiver<Event>, deadline: Option<Instant>) {
    let Some(deadline) = deadline else { return };
    while let Ok(event) = events.recv_deadline(deadline) {
        if matches!(event, Event::Background { .. }) {
            return;
        }
    }
}

impl Screen {
    /// `drawn` is what is on the screen already.
    pub fn new(guard: TerminalGuard, drawn: &Buffer) -> Result<Self> {
        let mut terminal = Terminal::new(backend())?;
        let known = terminal.current_buffer_mut();
        for at in drawn.area.intersection(known.area).positions() {
            known[at] = drawn[at].clone();
        }
        terminal.swap_buffers();
        Ok(Self { terminal, guard })
    }

    pub fn size(&self) -> Result<Size> {
        Ok(self.terminal.size()?)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> Result<()> {
        Ok(self.terminal.draw(draw).map(drop)?)
    }

    /// Makes the next frame redraw everything. Returns an event with the screen's size, which may have changed.
    pub fn clear(&mut self) -> Result<Event> {
        let size = self.size()?;
        self.terminal.resize(Rect::new(0, 0, size.width, size.height))?;
        Ok(Event::Input(event::Event::Resize(size.width, size.height)))
    }

    /// Stops, as Ctrl-Z does outside raw mode, and returns when the shell brings us back.
    pub fn suspend(&mut self) -> Result<Event> {
        restore();
        signal_hook::low_level::raise(SIGTSTP)?;
        set_up(self.guard.mouse)?;
        self.clear()
    }
}

/// The theme as far as it is known without asking the terminal.
pub fn likely_theme(history: &History) -> Theme {
    let variable = |name| history.environment.variable(name);
    let depth = match variable("COLORTERM").and_then(|value| value.to_str()) {
        _ if variable("NO_COLOR").is_some() => ColorDepth::None,
        Some("truecolor" | "24bit") => ColorDepth::True,
        _ => ColorDepth::Palette,
    };
    Theme { light: history.config.theme == config::Theme::Light, depth }
}
