//! Reads processes from `/proc`, as proc(5) describes it.

use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::{Process, strings};

/// `/proc` counts 100 ticks a second, whatever the kernel's own rate is.
const MILLIS_PER_TICK: u64 = 10;

pub fn ids() -> Vec<i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn process(id: i32) -> Option<Process> {
    let mut buffer = [0; 1024];
    let length = File::open(format!("/proc/{id}/stat")).ok()?.read(&mut buffer).ok()?;
    let line = String::from_utf8_lossy(&buffer[..length]);
    // The name may itself have spaces and parentheses.
    let (name, rest) = line.split_once('(')?.1.rsplit_once(") ")?;
    let fields: Vec<&str> = rest.split(' ').collect();
    // The manual numbers the fields from 1, and the name is the second.
    let field = |number: usize| fields.get(number - 3).copied();
    if matches!(field(3)?, "Z" | "X") {
        return None;
    }
    let start_ticks: u64 = field(22)?.parse().ok()?;
    let age = uptime().saturating_sub(Duration::from_millis(start_ticks * MILLIS_PER_TICK));
    Some(Process {
        id,
        parent: field(4)?.parse().ok()?,
        name: name.to_owned(),
        started: SystemTime::now() - age,
        start_ticks: Some(start_ticks),
        terminal: field(7)?.parse().ok().and_then(terminal),
    })
}

fn uptime() -> Duration {
    let mut time = libc::timespec::default();
    // SAFETY: The call only writes to `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &raw mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn terminal(device: u64) -> Option<PathBuf> {
    const CONSOLE: u32 = 4;
    const PSEUDO_TERMINAL: u32 = 136;
    let number = rustix::fs::minor(device);
    match rustix::fs::major(device) {
        CONSOLE => Some(format!("/dev/tty{number}").into()),
        PSEUDO_TERMINAL => Some(format!("/dev/pts/{number}").into()),
        _ => None,
    }
}

pub fn arguments(id: i32) -> Vec<String> {
    strings(&fs::read(format!("/proc/{id}/cmdline")).unwrap_or_default()).collect()
}

pub fn variables(id: i32) -> Vec<String> {
    strings(&fs::read(format!("/proc/{id}/environ")).unwrap_or_default()).collect()
}

pub fn directory(id: i32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{id}/cwd")).ok()
}
