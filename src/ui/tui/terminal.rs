//! Taking over the terminal, and giving it back whatever happens.

use std::io::{self, BufWriter, Stdout};
use std::time::Duration;
use std::{mem, thread};

use crate::features::history::History;
use crate::features::present::columns;
use crate::model::config;
use anyhow::{Context, Result};
use crossbeam_channel::Sender;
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

use super::background::{self, Sorter};
use super::event::Event;
use super::theme::{Depth, Theme};

/// The terminal in raw mode, on its other screen. It is given back when this is dropped.
pub struct Takeover {
    mouse: bool,
}

pub struct Screen {
    terminal: Terminal<Backend>,
    takeover: Takeover,
}

type Backend = CrosstermBackend<BufWriter<Stdout>>;

fn backend() -> Backend {
    CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout()))
}

fn take_over(mouse: bool) -> io::Result<()> {
    terminal::enable_raw_mode()?;
    execute!(io::stdout(), EnterAlternateScreen, EnableBracketedPaste)?;
    if mouse { execute!(io::stdout(), EnableMouseCapture) } else { Ok(()) }
}

fn give_back() {
    if terminal::is_raw_mode_enabled().unwrap_or(true) {
        let _ = execute!(io::stdout(), DisableMouseCapture, DisableBracketedPaste, LeaveAlternateScreen, cursor::Show);
        let _ = terminal::disable_raw_mode();
    }
}

impl Takeover {
    /// Also returns the signals, which from here on no longer end the program.
    pub fn new(mouse: bool) -> Result<(Self, Signals)> {
        let usual = std::panic::take_hook();
        // The panics of other threads are caught, and reported as errors.
        std::panic::set_hook(Box::new(move |panic| {
            if thread::current().name() == Some("main") {
                give_back();
                usual(panic);
            }
        }));
        let (signals, takeover) = (Signals::new([SIGTERM, SIGHUP, SIGINT])?, Self { mouse });
        take_over(mouse).context("cannot take over the terminal")?;
        Ok((takeover, signals))
    }

    /// Draws a part of the screen, for less than it costs to make a [`Screen`].
    pub fn sketch(&self, part: &Buffer) -> Result<()> {
        // The cell after a wide character is covered by it.
        let mut covered = 0;
        let cells = part.area.positions().map(|at| (at.x, at.y, &part[at]));
        let drawn = cells.filter(|(.., cell)| {
            mem::replace(&mut covered, columns::width(cell.symbol())) < 2 && **cell != Cell::EMPTY
        });
        let mut backend = backend();
        backend.hide_cursor().and_then(|()| backend.draw(drawn))?;
        Ok(backend.flush()?)
    }

    /// Asks for the color of the background, unless that does not matter or is configured. Returns how long the answer
    /// may take.
    pub fn ask_background(&self, history: &History, theme: Theme) -> Result<Option<Duration>> {
        let is_open = history.config.theme == config::Theme::Auto && theme.depth != Depth::None;
        if is_open {
            execute!(io::stdout(), Print(background::QUESTION))?;
        }
        let is_far = history.environment.variable("SSH_TTY").is_some();
        Ok(is_open.then(|| Duration::from_millis(if is_far { 1000 } else { 100 })))
    }
}

impl Drop for Takeover {
    fn drop(&mut self) {
        give_back();
    }
}

/// From here on, input and signals arrive as events.
pub fn listen(mut signals: Signals, mut sorter: Sorter, events: &Sender<Event>) {
    let (input, signalled) = (events.clone(), events.clone());
    thread::spawn(move || signals.forever().try_for_each(|_| signalled.send(Event::Quit).ok()));
    thread::spawn(move || {
        let is_idle_motion = |event: &event::Event| {
            event.as_mouse_event().is_some_and(|it| matches!(it.kind, MouseEventKind::Moved | MouseEventKind::Drag(_)))
        };
        let read = std::iter::from_fn(|| event::read().ok()).filter(|event| !is_idle_motion(event));
        read.flat_map(|input| sorter.sort(input)).chain([Event::Quit]).try_for_each(|event| input.send(event).ok())
    });
}

impl Screen {
    /// `sketched` is what is on the screen already.
    pub fn new(takeover: Takeover, sketched: &Buffer) -> Result<Self> {
        let mut terminal = Terminal::new(backend())?;
        let known = terminal.current_buffer_mut();
        sketched.area.intersection(known.area).positions().for_each(|at| known[at] = sketched[at].clone());
        terminal.swap_buffers();
        Ok(Self { terminal, takeover })
    }

    pub fn size(&self) -> Result<Size> {
        Ok(self.terminal.size()?)
    }

    pub fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> Result<()> {
        Ok(self.terminal.draw(draw).map(drop)?)
    }

    /// Forgets what is on the screen, and tells its size, which may have changed meanwhile.
    pub fn clear(&mut self) -> Result<Event> {
        let size = self.size()?;
        self.terminal.resize(Rect::new(0, 0, size.width, size.height))?;
        Ok(Event::Input(event::Event::Resize(size.width, size.height)))
    }

    /// Stops, as Ctrl-Z does outside raw mode, and returns when the shell brings us back.
    pub fn suspend(&mut self) -> Result<Event> {
        give_back();
        signal_hook::low_level::raise(SIGTSTP)?;
        take_over(self.takeover.mouse)?;
        self.clear()
    }
}

/// The theme as far as it is known without asking the terminal.
pub fn likely_theme(history: &History) -> Theme {
    let variable = |name| history.environment.variable(name);
    let depth = match variable("COLORTERM").and_then(|value| value.to_str()) {
        _ if variable("NO_COLOR").is_some() => Depth::None,
        Some("truecolor" | "24bit") => Depth::True,
        _ => Depth::Palette,
    };
    Theme { light: history.config.theme == config::Theme::Light, depth }
}
