//! Finding words such as `last week` and `in March` in a query. They name a period, and are not text to search for.

use std::ops::Range;

use chrono::{Datelike, Days, Month, Months, NaiveDate, Weekday};

/// The days from the first up to, but not including, the last.
pub type Period = Range<NaiveDate>;

/// Returns the position of the first time words among these folded words, and the period that they name.
pub fn find(words: &[&str], today: impl Fn() -> NaiveDate) -> Option<(Range<usize>, Period)> {
    const MAX_WORDS: usize = 5;
    for start in 0..words.len() {
        for end in (start + 1..=words.len().min(start + MAX_WORDS)).rev() {
            if let Some(period) = parse(&words[start..end], &today) {
                return Some((start..end, period));
            }
        }
    }
    None
}

fn parse(words: &[&str], today: &impl Fn() -> NaiveDate) -> Option<Period> {
    match *words {
        ["today"] | ["earlier", "today"] | ["this", "morning" | "afternoon" | "evening"] => {
            Unit::Day.before(today(), 0)
        }
        ["yesterday"] | ["yesterday", "morning" | "afternoon" | "evening"] | ["last", "night"] => {
            Unit::Day.before(today(), 1)
        }
        ["recently"] => Some(Unit::Week.before(today(), 2)?.start..today().succ_opt()?),
        ["this", unit] | ["earlier", "this", unit] => Unit::parse(unit)?.before(today(), 0),
        ["last", unit @ ("week" | "month" | "year")] => Unit::parse(unit)?.before(today(), 1),
        ["last" | "past", ref count @ .., unit]
            if Unit::parse(unit).is_some() && (!count.is_empty() || words[0] == "past") =>
        {
            let count = if count.is_empty() { 1 } else { parse_count(count)? };
            Some(Unit::parse(unit)?.subtract(today(), count)?..today().succ_opt()?)
        }
        [ref count @ .., unit, "ago"] => Unit::parse(unit)?.before(today(), parse_count(count)?),
        ["in" | "during" | "from", month, year] | [month, year] if parse_year(year).is_some() && month != "in" => {
            Unit::Month.before(NaiveDate::from_ymd_opt(parse_year(year)?, parse_month(month)?, 1)?, 0)
        }
        ["in", year] if parse_year(year).is_some() => {
            Unit::Year.before(NaiveDate::from_ymd_opt(parse_year(year)?, 1, 1)?, 0)
        }
        ["on" | "last", day] if day.ends_with("day") => {
            let days_since = day.parse::<Weekday>().ok().map(|day| today().weekday().days_since(day))?;
            Unit::Day.before(today(), if days_since == 0 { 7 } else { days_since })
        }
        ["in" | "last" | "during" | "from", month] | ["back", "in", month] => {
            let month = parse_month(month)?;
            Unit::Month.before(today(), (today().month() + 12 - month) % 12)
        }
        _ => None,
    }
}

fn parse_count(words: &[&str]) -> Option<u32> {
    const NUMBERS: [&str; 10] = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"];
    match *words {
        ["a"] => Some(1),
        ["couple"] | ["a", "couple"] | ["couple", "of"] | ["a", "couple", "of"] => Some(2),
        ["few" | "some" | "several"] | ["a", "few"] => Some(3),
        [word] => (1..).zip(NUMBERS).find(|(_, name)| *name == word).map(|(count, _)| count).or(word.parse().ok()),
        _ => None,
    }
}

fn parse_month(word: &str) -> Option<u32> {
    Some(word.parse::<Month>().ok()?.number_from_month())
}

fn parse_year(word: &str) -> Option<i32> {
    word.parse().ok().filter(|year| (2020..2100).contains(year))
}

#[derive(Clone, Copy)]
enum Unit {
    Day,
    Week,
    Month,
    Year,
}

impl Unit {
    fn parse(word: &str) -> Option<Self> {
        match word {
            "day" | "days" => Some(Self::Day),
            "week" | "weeks" => Some(Self::Week),
            "month" | "months" => Some(Self::Month),
            "year" | "years" => Some(Self::Year),
            _ => None,
        }
    }

    fn subtract(self, date: NaiveDate, count: u32) -> Option<NaiveDate> {
        match self {
            Self::Day => date.checked_sub_days(Days::new(count.into())),
            Self::Week => date.checked_sub_days(Days::new(u64::from(count) * 7)),
            Self::Month => date.checked_sub_months(Months::new(count)),
            Self::Year => date.checked_sub_months(Months::new(count.checked_mul(12)?)),
        }
    }

    /// Returns the calendar day, week, month or year that is `count` before the one that has `date`.
    fn before(self, date: NaiveDate, count: u32) -> Option<Period> {
        let date = self.subtract(date, count)?;
        let (first, days) = match self {
            Self::Day => (date, 1),
            Self::Week => (date.week(Weekday::Mon).checked_first_day()?, 7),
            Self::Month => (date.with_day(1)?, date.num_days_in_month().into()),
            Self::Year => (date.with_ordinal(1)?, 365 + u64::from(date.leap_year())),
        };
        Some(first..first.checked_add_days(Days::new(days))?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the period and the other words, as of Wednesday, 10 March 2027.
    fn read(text: &str) -> Option<String> {
        let mut words: Vec<&str> = text.split(' ').collect();
        let (found, period) = find(&words, || NaiveDate::from_ymd_opt(2027, 3, 10).unwrap())?;
        words.drain(found);
        Some(format!("{} {} {}", period.start, period.end, words.join(" ")))
    }

    #[test]
    fn time_words_name_a_period() {
        for (text, expected) in [
            ("cart yesterday", "2027-03-09 2027-03-10 cart"),
            ("last week cart", "2027-03-01 2027-03-08 cart"),
            ("cart this month", "2027-03-01 2027-04-01 cart"),
            ("cart in april", "2026-04-01 2026-05-01 cart"),
            ("cart in march 2025", "2025-03-01 2025-04-01 cart"),
            ("cart in 2026", "2026-01-01 2027-01-01 cart"),
            ("cart a couple of weeks ago", "2027-02-22 2027-03-01 cart"),
            ("cart past 3 days", "2027-03-07 2027-03-11 cart"),
            ("cart on monday", "2027-03-08 2027-03-09 cart"),
        ] {
            assert_eq!(read(text).as_deref(), Some(expected), "{text}");
        }
    }

    #[test]
    fn other_words_do_not() {
        for text in ["it may fail", "last commit", "last day of the month", "in 8080", "4000000000 years ago"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
