//! Points in time, to the millisecond.

use std::fmt;
use std::time::SystemTime;

use chrono::{DateTime, Local, SecondsFormat, TimeZone, Utc};
use serde::{Deserialize, Serialize};

/// A point in time, in milliseconds since the Unix epoch. It is displayed as RFC 3339 in UTC, in whole seconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Time(i64);

impl Time {
    /// Returns the current time.
    pub fn now() -> Self {
        SystemTime::now().into()
    }

    /// Converts milliseconds since the Unix epoch. Returns `None` if the number is outside the range of dates.
    pub fn from_millis(millis: i64) -> Option<Self> {
        DateTime::from_timestamp_millis(millis).map(Self::from)
    }

    /// Parses RFC 3339. The offset may lack its colon.
    pub fn parse(text: &str) -> Option<Self> {
        DateTime::parse_from_rfc3339(text).or_else(|_| text.parse()).ok().map(Self::from)
    }

    /// Returns the milliseconds since the Unix epoch.
    pub fn millis(self) -> i64 {
        self.0
    }

    /// Adds milliseconds, which may be negative. The result saturates instead of overflowing.
    pub fn plus_millis(self, millis: i64) -> Self {
        Self(self.0.saturating_add(millis))
    }

    /// Returns the date and time in UTC.
    pub fn utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.0).unwrap_or_default()
    }

    /// Returns the date and time in the local time zone.
    pub fn local(self) -> DateTime<Local> {
        self.utc().into()
    }

    /// Formats the time as RFC 3339 with milliseconds, as the agents write it.
    pub fn precise(self) -> String {
        self.utc().to_rfc3339_opts(SecondsFormat::Millis, true)
    }
}

impl<Zone: TimeZone> From<DateTime<Zone>> for Time {
    fn from(time: DateTime<Zone>) -> Self {
        Self(time.timestamp_millis())
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        DateTime::<Utc>::from(time).into()
    }
}

impl fmt::Display for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.utc().to_rfc3339_opts(SecondsFormat::Secs, true))
    }
}
