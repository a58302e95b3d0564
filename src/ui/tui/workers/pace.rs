//! How soon the index is refreshed after a change.
//!
//! A refresh reads a changed transcript from its start. Working agents write all the time, so following each write would
//! keep a core busy. While one works, refreshes are spaced out, and the end of its turn brings one at once.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded};

/// While agents work, the pause after a refresh is this many times as long as the refresh took.
const REST_FACTOR: u32 = 100;
const MAX_REST: Duration = Duration::from_secs(30);

pub struct Pace {
    wake: Sender<()>,
    is_busy: AtomicBool,
    hurry: Sender<()>,
    hurries: Receiver<()>,
}

impl Pace {
    /// A message to `wake` asks for a refresh.
    pub fn new(wake: Sender<()>) -> Self {
        let (hurry, hurries) = bounded(1);
        Self { wake, is_busy: AtomicBool::new(false), hurry, hurries }
    }

    pub fn waker(&self) -> Sender<()> {
        self.wake.clone()
    }

    /// Says whether any agent is working.
    pub fn set_busy(&self, is_busy: bool) {
        if self.is_busy.swap(is_busy, Ordering::Relaxed) && !is_busy {
            self.refresh_now();
        }
    }

    pub fn refresh_soon(&self) {
        let _ = self.wake.try_send(());
    }

    pub fn refresh_now(&self) {
        let _ = self.hurry.try_send(());
        self.refresh_soon();
    }

    /// Waits until the next refresh is due. The last one took `spent`, and ended `rested` ago.
    pub fn rest(&self, spent: Duration, rested: Duration) {
        let rest =
            if self.is_busy.load(Ordering::Relaxed) { MAX_REST.min(spent * REST_FACTOR) } else { Duration::ZERO };
        let _ = self.hurries.recv_timeout(rest.saturating_sub(rested));
    }
}
