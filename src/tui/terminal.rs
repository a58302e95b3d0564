//! Taking over the terminal, and giving it back whatever happens.

use std::io::{self, BufWriter, Stdout};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use crossbeam_channel::Sender;
use crossterm::event::{
    self, DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture, MouseEventKind,
};
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use everywhere::config;
use everywhere::history::History;
use ratatui::backend::CrosstermBackend;
use ratatui::layout::{Rect, Size};
use ratatui::{Frame, Terminal};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;
use terminal_colorsaurus::{QueryOptions, ThemeMode};

use super::event::Event;
use super::theme::{Depth, Theme};

pub struct Screen {
    terminal: Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    mouse: bool,
    signals: Option<Signals>,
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

impl Screen {
    pub fn enter(history: &History, events: &Sender<Event>) -> Result<(Self, Theme)> {
        let usual = std::panic::take_hook();
        // The panics of other threads are caught, and reported as errors.
        std::panic::set_hook(Box::new(move |panic| {
            if thread::current().name() == Some("main") {
                give_back();
                usual(panic);
            }
        }));
        let signals = Some(Signals::new([SIGTERM, SIGHUP, SIGINT])?);
        let backend = CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout()));
        let screen = Self { terminal: Terminal::new(backend)?, mouse: history.config.mouse, signals };
        take_over(screen.mouse).context("cannot take over the terminal")?;
        // What was typed ahead would be mistaken for the terminal's answer.
        while event::poll(Duration::ZERO)? && !events.is_full() {
            let _ = events.try_send(Event::Input(event::read()?));
        }
        Ok((screen, theme(history)))
    }

    /// From here on, input and signals arrive as events.
    pub fn listen(&mut self, events: &Sender<Event>) {
        let Some(mut signals) = self.signals.take() else { return };
        let (input, signalled) = (events.clone(), events.clone());
        thread::spawn(move || signals.forever().try_for_each(|_| signalled.send(Event::Quit).ok()));
        thread::spawn(move || {
            let is_idle_motion = |event: &event::Event| {
                event
                    .as_mouse_event()
                    .is_some_and(|it| matches!(it.kind, MouseEventKind::Moved | MouseEventKind::Drag(_)))
            };
            let read = std::iter::from_fn(|| event::read().ok()).filter(|event| !is_idle_motion(event));
            read.map(Event::Input).chain([Event::Quit]).try_for_each(|event| input.send(event).ok())
        });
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
        take_over(self.mouse)?;
        self.clear()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        give_back();
    }
}

fn theme(history: &History) -> Theme {
    let variable = |name| history.environment.variable(name);
    let depth = match variable("COLORTERM").and_then(|value| value.to_str()) {
        _ if variable("NO_COLOR").is_some() => Depth::None,
        Some("truecolor" | "24bit") => Depth::True,
        _ => Depth::Palette,
    };
    let light = match history.config.theme {
        config::Theme::Auto if depth != Depth::None => {
            let mut options = QueryOptions::default();
            // An answer that came after we gave up would be typed into the query.
            options.timeout = Duration::from_millis(if variable("SSH_TTY").is_some() { 1000 } else { 100 });
            terminal_colorsaurus::theme_mode(options).is_ok_and(|mode| mode == ThemeMode::Light)
        }
        chosen => chosen == config::Theme::Light,
    };
    Theme { light, depth }
}
