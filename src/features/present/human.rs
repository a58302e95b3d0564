//! Short forms of numbers and times, for people to read.

use crate::model::pricing::Cost;
use crate::model::session::Time;

/// Formats how long before `now` a time is: `5m`, `3h`, `9d`, `2mo`.
pub fn age(time: Option<Time>, now: Time) -> String {
    let Some(time) = time else { return String::new() };
    let minutes = (now.millis() - time.millis()) / 60_000;
    let days = minutes / (24 * 60);
    match minutes {
        ..1 => "now".to_owned(),
        1..60 => format!("{minutes}m"),
        _ if days == 0 => format!("{}h", minutes / 60),
        _ if days < 60 => format!("{days}d"),
        _ if days < 730 => format!("{}mo", days / 30),
        _ => format!("{}y", days / 365),
    }
}

/// Formats the date and the minute, in local time.
pub fn date(time: Time) -> String {
    time.local().format("%Y-%m-%d %H:%M").to_string()
}

pub fn duration(millis: i64) -> String {
    let seconds = millis / 1000;
    let minutes = millis / 60_000;
    let hours = millis / 3_600_000;
    match seconds {
        ..60 => format!("{seconds}s"),
        _ if hours == 0 => format!("{minutes}m"),
        _ if hours < 48 => format!("{hours}h {}m", minutes % 60),
        _ => format!("{}d", hours / 24),
    }
}

/// `950`, `12.4k`, `310k`, `1.2M`.
pub fn amount(number: u64) -> String {
    // Each unit starts where the one below it would round up to 1000.
    let (unit, suffix) = match number {
        ..1000 => return number.to_string(),
        1000..999_500 => (1e3, "k"),
        999_500..999_500_000 => (1e6, "M"),
        _ => (1e9, "B"),
    };
    let scaled = number as f64 / unit;
    let decimals = if scaled < 99.95 { 1 } else { 0 };
    format!("{scaled:.decimals$}{suffix}")
}

/// `12 kB`, `3.4 MB`.
pub fn size(bytes: u64) -> String {
    if bytes < 999_500 { format!("{:.0} kB", bytes as f64 / 1e3) } else { format!("{:.1} MB", bytes as f64 / 1e6) }
}

/// `$0.42`, or `$0.42+` if some of the usage has no price. `None` if none of it has.
pub fn cost(cost: Cost) -> Option<String> {
    let more = if cost.is_lower_bound() { "+" } else { "" };
    cost.usd.map(|usd| if usd > 0.0 && usd < 0.005 { format!("<$0.01{more}") } else { format!("${usd:.2}{more}") })
}

/// `1 turn`, `2 turns`.
pub fn count(number: usize, noun: &str) -> String {
    match noun.strip_suffix('y') {
        _ if number == 1 => format!("1 {noun}"),
        Some(stem) if !stem.ends_with(['a', 'e']) => format!("{number} {stem}ies"),
        _ => format!("{number} {noun}s"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_never_round_up_into_the_next_unit() {
        assert_eq!([999, 1000, 99_960, 999_499, 999_500].map(amount), ["999", "1.0k", "100k", "999k", "1.0M"]);
    }

    #[test]
    fn a_time_in_the_future_is_now() {
        let now = Time::now();
        let ages =
            [3_600_000, -90_000, -7_200_000, -86_400_000 * 90].map(|offset| age(Some(now.plus_millis(offset)), now));
        assert_eq!(ages, ["now", "1m", "2h", "3mo"]);
    }
}
