//! Parsing the times that users type, such as `7d`, `yesterday`, `monday` and `2027-01-02`.

use chrono::{DateTime, Datelike, Days, Months, NaiveDate, NaiveDateTime, TimeDelta, TimeZone, Weekday};

use crate::model::session::Time;

/// An instant, a day or a month. `since` uses its start, and `until` uses its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct When {
    pub start: Time,
    /// The last millisecond that it includes.
    pub end: Time,
}

impl When {
    /// Dates and times without a zone are in the zone of `now`. The error is a message for the user.
    pub fn parse<Zone: TimeZone>(text: &str, now: &DateTime<Zone>) -> Result<Self, String> {
        Self::try_parse(text.trim(), now).ok_or_else(|| {
            format!(
                "{text:?} is not a time; use an age such as 90m, 12h, 7d, 2w or 6M, or today, yesterday, monday or 2027-01-31"
            )
        })
    }

    fn try_parse<Zone: TimeZone>(text: &str, now: &DateTime<Zone>) -> Option<Self> {
        let zone = &now.timezone();
        let day = |date: NaiveDate| Self::days(date, date.succ_opt()?, zone);
        let month = |first: NaiveDate| Self::days(first, first + Months::new(1), zone);
        match text.to_lowercase().as_str() {
            "now" => Some(Self::instant(now.clone().into())),
            "today" => day(now.date_naive()),
            "yesterday" => day(now.date_naive().pred_opt()?),
            _ => parse_date(text)
                .or_else(|| parse_weekday(text, now.date_naive()))
                .and_then(day)
                .or_else(|| parse_date(&format!("{text}-01")).and_then(month))
                .or_else(|| Time::parse(text).map(Self::instant))
                .or_else(|| parse_local_time(text, zone).map(Self::instant))
                .or_else(|| parse_age(text, now.clone()).map(|time| Self::instant(time.into()))),
        }
    }

    fn instant(time: Time) -> Self {
        Self { start: time, end: time }
    }

    /// Returns the days from `first` up to, but not including, `after`.
    pub(super) fn days(first: NaiveDate, after: NaiveDate, zone: &impl TimeZone) -> Option<Self> {
        Some(Self { start: in_zone(first.into(), zone)?, end: in_zone(after.into(), zone)?.plus_millis(-1) })
    }
}

fn parse_date(text: &str) -> Option<NaiveDate> {
    NaiveDate::parse_from_str(text, "%Y-%m-%d").ok().filter(|date| date.year() >= 1000)
}

/// `monday` or `mon` is the latest Monday, which may be today. `last monday` is never today.
fn parse_weekday(text: &str, today: NaiveDate) -> Option<NaiveDate> {
    let text = text.to_lowercase();
    let (name, latest) = match text.strip_prefix("last") {
        Some(name) => (name.trim_start_matches([' ', '-']), today.pred_opt()?),
        None => (text.as_str(), today),
    };
    let weekday: Weekday = name.parse().ok()?;
    latest.checked_sub_days(Days::new(latest.weekday().days_since(weekday).into()))
}

fn parse_local_time(text: &str, zone: &impl TimeZone) -> Option<Time> {
    const FORMATS: [&str; 4] = ["%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M"];
    FORMATS.iter().find_map(|format| in_zone(NaiveDateTime::parse_from_str(text, format).ok()?, zone))
}

/// If a clock change skips the time, the time an hour later is used.
fn in_zone(time: NaiveDateTime, zone: &impl TimeZone) -> Option<Time> {
    let resolve = |time| zone.from_local_datetime(&time).earliest();
    resolve(time).or_else(|| resolve(time + TimeDelta::hours(1))).map(Time::from)
}

/// Parses an age such as `7d`, `3 weeks ago` or `last month`, and subtracts it from `now`.
fn parse_age<Zone: TimeZone>(text: &str, now: DateTime<Zone>) -> Option<DateTime<Zone>> {
    let text = text.strip_prefix("last ").map_or(text.to_owned(), |unit| format!("1{unit}"));
    let (count, unit) = text.split_at(text.find(|character: char| !character.is_ascii_digit())?);
    let count: u32 = count.parse().ok()?;
    // `M` is months and `m` is minutes. For all other units, case does not matter.
    let unit = match unit.trim_end_matches("ago").trim() {
        "M" => "month".to_owned(),
        unit => unit.to_lowercase(),
    };
    let seconds = |each: i64| now.clone().checked_sub_signed(TimeDelta::try_seconds(each * i64::from(count))?);
    let days = |each: u64| {
        now.clone().checked_sub_days(Days::new(each * u64::from(count))).or_else(|| seconds(each as i64 * 86_400))
    };
    match unit.as_str() {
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
    fn a_weekday_is_the_latest_such_day() {
        for (text, date) in [
            ("Monday", "2027-03-08"),
            ("wed", "2027-03-10"),
            ("thursday", "2027-03-04"),
            ("last wednesday", "2027-03-03"),
            ("last-tue", "2027-03-09"),
        ] {
            assert_eq!(read(text), read(date), "{text}");
        }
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
