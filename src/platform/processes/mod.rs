//! The processes that run on this machine. `linux` reads `/proc`, and `macos` asks libproc.
//!
//! Listing processes takes one cheap call for each. Arguments, variables and the working directory cost more, so they are
//! read only on request.

#[cfg(target_os = "macos")]
#[path = "macos.rs"]
mod system;
#[cfg(not(target_os = "macos"))]
#[path = "linux.rs"]
mod system;

use std::path::PathBuf;
use std::time::SystemTime;

/// A process that has not exited.
#[derive(Debug, Clone)]
pub struct Process {
    pub id: i32,
    pub parent: i32,
    /// The name of its executable, which the kernel cuts to about 15 bytes.
    pub name: String,
    pub started: SystemTime,
    /// On Linux, its start in clock ticks since boot. Unlike `started`, this does not move when the clock is set.
    pub start_ticks: Option<u64>,
    /// The device of its controlling terminal.
    pub terminal: Option<PathBuf>,
}

impl Process {
    /// Returns the process with this id, unless it has exited. A zombie has.
    pub fn with_id(id: i32) -> Option<Self> {
        if id > 0 { system::process(id) } else { None }
    }

    pub fn all() -> Vec<Self> {
        system::ids().into_iter().filter_map(Self::with_id).collect()
    }

    /// Returns its command line, starting with the program.
    pub fn arguments(&self) -> Vec<String> {
        system::arguments(self.id)
    }

    /// Returns the value that an environment variable had when the process started.
    pub fn variable(&self, name: &str) -> Option<String> {
        let value = |pair: &String| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned());
        system::variables(self.id).iter().find_map(value)
    }

    pub fn directory(&self) -> Option<PathBuf> {
        system::directory(self.id)
    }

    /// Returns when its terminal was last typed into. Linux updates this only every eight seconds.
    pub fn last_input(&self) -> Option<SystemTime> {
        self.terminal.as_ref()?.metadata().ok()?.accessed().ok()
    }

    /// Returns when its terminal was last written to, with the same precision.
    pub fn last_output(&self) -> Option<SystemTime> {
        self.terminal.as_ref()?.metadata().ok()?.modified().ok()
    }
}

/// Splits a list of strings that each end in a zero byte.
fn strings(bytes: &[u8]) -> impl Iterator<Item = String> {
    bytes
        .split(|byte| *byte == 0)
        .filter(|text| !text.is_empty())
        .map(|text| String::from_utf8_lossy(text).into_owned())
}
