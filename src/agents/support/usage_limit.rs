//! Understands the messages with which agents stop at a usage limit.

use std::sync::LazyLock;

use chrono::{Datelike, Days, Month, NaiveDate, NaiveTime};
use regex::Regex;

use crate::model::session::Time;

/// Whether an error message is about a quota or a rate limit.
pub fn is_mentioned(message: &str) -> bool {
    let message = message.to_lowercase();
    let signs = ["quota", "rate limit", "usage limit", "resource_exhausted", "exhausted your", "too many requests"];
    signs.iter().any(|sign| message.contains(sign))
}

/// Returns when a limit resets, according to a message that was written at `written`.
pub fn reset_time(message: &str, written: Time) -> Option<Time> {
    let message = message.to_lowercase();
    after_delay(&message, written).or_else(|| at_clock_time(&message, written))
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Reads "retry in 7200s", "reset after 2h5m0s" or "try again in 2 days 3 hours".
fn after_delay(message: &str, written: Time) -> Option<Time> {
    static DELAY: LazyLock<Regex> =
        LazyLock::new(|| pattern("(?:retry|retrying|resets?|again) (?:in|after) ~?((?:[0-9.]+ ?[a-z]+ ?)+)"));
    static PART: LazyLock<Regex> = LazyLock::new(|| pattern("([0-9.]+) ?(ms|[wdhms])"));
    let mut seconds = 0.0;
    for part in PART.captures_iter(&DELAY.captures(message)?[1]) {
        let unit = match &part[2] {
            "w" => 604_800.0,
            "d" => 86_400.0,
            "h" => 3600.0,
            "m" => 60.0,
            "s" => 1.0,
            _ => 0.001,
        };
        seconds += part[1].parse::<f64>().ok()? * unit;
    }
    Time::from_millis(written.plus_millis((seconds * 1000.0) as i64).millis())
}

/// Reads "resets 5:10pm", "resets Jan 9, 5pm" or "try again at 5:30 PM". Agents write these in the machine's time zone.
fn at_clock_time(message: &str, written: Time) -> Option<Time> {
    static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            "(?:resets?|again) (?:at )?(?:(?<month>[a-z]{3}) (?<day>[0-9]{1,2})[a-z]*,? (?:[0-9]{4},? )?(?:at )?)?",
            "(?<hour>[0-9]{1,2})(?::(?<minute>[0-9]{2}))?[ \u{202f}]?(?<half>[ap])m"
        ))
    });
    let found = CLOCK.captures(message)?;
    let number = |name: &str| found.name(name).and_then(|digits| digits.as_str().parse::<u32>().ok());
    let hour = number("hour")? % 12 + if &found["half"] == "p" { 12 } else { 0 };
    let clock = NaiveTime::from_hms_opt(hour, number("minute").unwrap_or(0), 0)?;
    let today = written.local().date_naive();
    let dates = match found.name("month") {
        Some(month) => {
            let month = month.as_str().parse::<Month>().ok()?.number_from_month();
            let day = number("day")?;
            [today.year(), today.year() + 1].map(|year| NaiveDate::from_ymd_opt(year, month, day))
        }
        None => [Some(today), today.checked_add_days(Days::new(1))],
    };
    let times = dates.into_iter().filter_map(|date| date?.and_time(clock).and_local_timezone(chrono::Local).earliest());
    // The message leaves out the seconds.
    times.map(Time::from).find(|time| time.plus_millis(60_000) > written)
}
