//! A session's status and an account's quota, in words.

use crate::features::status::Live;
use crate::model::session::Time;
use crate::model::status::{Quota, Status};

/// Formats a time in the coming week: `17:30`, or `Tue 17:30` if that is not today.
fn coming(time: Time, now: Time) -> String {
    let format = if time.local().date_naive() == now.local().date_naive() { "%H:%M" } else { "%a %H:%M" };
    time.local().format(format).to_string()
}

/// `working`, or `limited until 17:30`.
pub fn describe(live: &Live, now: Time) -> String {
    match live.resets_at {
        Some(time) if live.status == Status::Limited => format!("limited until {}", coming(time, now)),
        _ => live.status.name().to_owned(),
    }
}

/// `37% of 5h quota`.
pub fn quota(quota: &Quota) -> String {
    const DAY: i64 = 24 * 60;
    let window = match quota.window_minutes {
        Some(minutes) if minutes >= DAY => format!("{}d ", (minutes + DAY / 2) / DAY),
        Some(minutes) if minutes >= 60 => format!("{}h ", (minutes + 30) / 60),
        Some(minutes) => format!("{minutes}m "),
        None => String::new(),
    };
    format!("{:.0}% of {window}quota", quota.used_percent)
}
