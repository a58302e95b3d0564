//! The capture log. Hooks and sweeps run unattended, so their `tracing` events go to a file as well as to stderr.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use tracing::field::Field;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::model::session::{Time, text};
use crate::platform::environment::Environment;
use crate::platform::files;

/// A log that has grown past this size is renamed to `log.old`, which replaces the previous one.
const MAX_LOG_BYTES: u64 = 256 << 10;
const MAX_MESSAGE_CHARS: usize = 1000;

pub fn log_file(environment: &Environment) -> PathBuf {
    environment.state_folder().join("log")
}

/// Sends this process's errors to the log and to stderr. With `EVERYWHERE_DEBUG=1`, debug events go there too.
/// If the process already has a subscriber, this does nothing.
pub fn start_log(environment: &Environment) {
    let is_debugging = environment.variable("EVERYWHERE_DEBUG").is_some_and(|value| value == "1");
    let max_level = if is_debugging { Level::DEBUG } else { Level::ERROR };
    let log = CaptureLog { path: log_file(environment), max_level };
    let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(log));
}

struct CaptureLog {
    path: PathBuf,
    max_level: Level,
}

impl CaptureLog {
    /// The file is opened for each line, because a hook and a worker may be writing to it and rotating it at once.
    fn append(&self, message: &str) -> io::Result<()> {
        if self.path.metadata().is_ok_and(|file| file.len() > MAX_LOG_BYTES) {
            let _ = fs::rename(&self.path, self.path.with_extension("old"));
        }
        if let Some(folder) = self.path.parent() {
            let _ = files::create_folder(folder);
        }
        let mut file = File::options().create(true).append(true).mode(0o600).open(&self.path)?;
        file.write_all(format!("{} {message}\n", Time::now().precise()).as_bytes())
    }
}

impl<S: Subscriber> Layer<S> for CaptureLog {
    /// Events from other crates are ignored.
    fn enabled(&self, metadata: &Metadata, _: Context<S>) -> bool {
        *metadata.level() <= self.max_level && metadata.target().starts_with(env!("CARGO_CRATE_NAME"))
    }

    /// A failure to write is ignored, because there is nowhere left to report it.
    fn on_event(&self, event: &Event, _: Context<S>) {
        let mut message = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            if field.name() == "message" {
                message = format!("{value:?}");
            }
        });
        let message = text::one_line(&message, MAX_MESSAGE_CHARS);
        let _ = writeln!(io::stderr(), "everywhere: {message}");
        let _ = self.append(&message);
    }
}
