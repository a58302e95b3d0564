//! The times that users type: `7d`, `yesterday`, `2027-01-02`.

use chrono::{DateTime, Datelike, Days, Months, NaiveDate, NaiveDateTime, TimeDelta, TimeZone};

use crate::model::session::Time;

/// A stretch of time. For a day, `since` means from its start and `until` means to its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct When {
    pub start: Time,
    pub end: Time,
}

impl When {
    /// Dates and times with no zone are in the zone of `now`.
    pub fn parse<Zone: TimeZone>(text: &str, now: &DateTime<Zone>) -> Result<Self, String> {
        Self::read(text.trim(), now).ok_or_else(|| {
            format!(
                "{text:?} is not a time; use an age such as 90m, 12h, 7d, 2w or 6M, or today, yesterday or 2027-01-31"
            )
        })
    }

    fn read<Zone: TimeZone>(text: &str, now: &DateTime<Zone>) -> Option<Self> {
        let instant = |time: Time| Self { start: time, end: time };
        // A clock change can skip the hour that is asked for.
        let local = |time: NaiveDateTime| {
            let in_zone = |time| now.timezone().from_local_datetime(&time).earliest();
            in_zone(time).or_else(|| in_zone(time + TimeDelta::hours(1))).map(Time::from)
        };
        let days = |first: NaiveDate, after: NaiveDate| {
            Some(Self { start: local(first.into())?, end: local(after.into())?.plus_millis(-1) })
        };
        let day = |date: NaiveDate| days(date, date.succ_opt()?);
        let (lower, today) = (text.to_lowercase(), now.date_naive());
        let date = |text: &str| NaiveDate::parse_from_str(text, "%Y-%m-%d").ok().filter(|date| date.year() >= 1000);
        let formats = ["%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M"];
        match lower.as_str() {
            "now" => Some(instant(now.clone().into())),
            "today" => day(today),
            "yesterday" => day(today.pred_opt()?),
            _ => (date(text).and_then(day))
                .or_else(|| date(&format!("{text}-01")).and_then(|first| days(first, first + Months::new(1))))
                .or_else(|| Time::parse(text).map(instant))
                .or_else(|| {
                    formats.iter().find_map(|it| local(NaiveDateTime::parse_from_str(text, it).ok()?)).map(instant)
                })
                .or_else(|| ago(text, now.clone()).map(|time| instant(time.into()))),
        }
    }
}

/// `7d`, `3 weeks ago`, `last month`.
fn ago<Zone: TimeZone>(text: &str, now: DateTime<Zone>) -> Option<DateTime<Zone>> {
    let text = text.strip_prefix("last ").map_or(text.to_owned(), |unit| format!("1{unit}"));
    let (count, unit) = text.split_at(text.find(|character: char| !character.is_ascii_digit())?);
    let (count, unit) = (count.parse::<u32>().ok()?, unit.trim_end_matches("ago").trim());
    let seconds = |each: i64| now.clone().checked_sub_signed(TimeDelta::try_seconds(each * i64::from(count))?);
    let days = |each: u64| {
        now.clone().checked_sub_days(Days::new(each * u64::from(count))).or_else(|| seconds(each as i64 * 86_400))
    };
    match if unit == "M" { "month".to_owned() } else { unit.to_lowercase() }.as_str() {
        "s" | "sec" | "second" | "seconds" => seconds(1),
        "m" | "min" | "minute" | "minutes" => seconds(60),
        "h" | "hour" | "hours" => seconds(3600),
        "d" | "day" | "days" => days(1),
        "w" | "week" | "weeks" => days(7),
        "mo" | "month" | "months" => now.checked_sub_months(Months::new(count)),
        "y" | "year" | "years" => now.checked_sub_months(Months::new(count.checked_mul(12)?)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<(String, String), String> {
        let now = DateTime::parse_from_rfc3339("2027-03-10T01:00:00+09:00").unwrap();
        When::parse(text, &now).map(|when| (when.start.to_string(), when.end.to_string()))
    }

    #[test]
    fn a_day_runs_from_local_midnight_to_local_midnight() {
        let expected = Ok(("2027-03-08T15:00:00Z".to_owned(), "2027-03-09T14:59:59Z".to_owned()));
        assert_eq!(read("Yesterday"), expected);
        assert_eq!(read("2027-03-09"), expected);
    }

    #[test]
    fn ages_count_back_from_now() {
        for (text, expected) in [
            ("90m", "2027-03-09T14:30:00Z"),
            ("7d", "2027-03-02T16:00:00Z"),
            ("1M", "2027-02-09T16:00:00Z"),
            ("2 weeks ago", "2027-02-23T16:00:00Z"),
            ("last year", "2026-03-09T16:00:00Z"),
            ("2027-03-01 09:00", "2027-03-01T00:00:00Z"),
        ] {
            assert_eq!(read(text).unwrap().0, expected, "{text}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "7", "soon", "01/02/2027", "2027-02-30", "99999999999y", "4000000000d"] {
            assert!(read(text).is_err(), "{text}");
        }
    }
}
