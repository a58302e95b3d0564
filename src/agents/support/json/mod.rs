//! Parses JSON as agents write it: large, mostly skippable, and now and then slightly broken.
//!
//! [`parse`] deserializes a record into a struct that borrows from it. The field types [`Str`], [`Content`], [`Count`]
//! and [`LenientTime`] accept a value of an unexpected shape, so that one odd field does not lose the record. [`Peek`]
//! reads a record's type without parsing it, `repair` fixes invalid JSON, [`split`] separates records that share a
//! line, and `size` bounds the memory that parsing needs.

mod peek;
mod repair;
mod size;
pub mod split;

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use serde_json::Value;

pub use peek::{Peek, with_null_field};
pub use repair::repair;
pub use size::dense_values;

use crate::model::session::Time;
use crate::platform::limits;

pub type Error = jiter::serde::Error;

/// Parses one record: a line of a transcript, or a row of a database.
pub fn parse<'a, T: Deserialize<'a>>(record: &'a [u8]) -> Result<T, Error> {
    parse_within(record, limits::MAX_RECORD_VALUES)
}

/// Parses a whole file, which may have more values than one record.
pub fn parse_document<'a, T: Deserialize<'a>>(document: &'a [u8]) -> Result<T, Error> {
    parse_within(document, limits::MAX_FILE_VALUES)
}

fn parse_within<'a, T: Deserialize<'a>>(text: &'a [u8], max_values: usize) -> Result<T, Error> {
    if size::has_more_values_than(text, max_values) {
        return Err(de::Error::custom(format!("it has over the limit of {max_values} JSON values")));
    }
    jiter::serde::from_slice(text)
}

/// A string, borrowed from the record where it has no escapes. Null and absence are the empty string.
#[derive(Debug, Default, Clone)]
pub struct Str<'a>(Cow<'a, str>);

impl Str<'_> {
    /// Returns the string unless it is empty.
    pub fn present(&self) -> Option<&str> {
        Some(&*self.0).filter(|text| !text.is_empty())
    }

    /// Returns a copy of the string unless it is empty.
    pub fn owned(&self) -> Option<String> {
        self.present().map(str::to_owned)
    }

    pub fn time(&self) -> Option<Time> {
        Time::parse(self)
    }
}

impl Deref for Str<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Str<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // A field that turns out to hold something else must not cost the rest of its record.
        Ok(Content::<de::IgnoredAny>::deserialize(deserializer)?.text)
    }
}

/// The content of a message in a message: a string, one part, or a list of parts.
#[derive(Debug)]
pub struct Content<'a, Part> {
    pub text: Str<'a>,
    pub parts: Vec<Part>,
}

impl<Part> Default for Content<'_, Part> {
    fn default() -> Self {
        Self { text: Str::default(), parts: Vec::new() }
    }
}

impl<Part> Content<'_, Part> {
    /// Returns the string, or the text of the parts with `separator` between.
    pub fn joined<'s>(&'s self, separator: &str, text: impl Fn(&'s Part) -> Option<&'s str>) -> Cow<'s, str> {
        match self.parts.as_slice() {
            [] => Cow::Borrowed(&self.text),
            [only] => Cow::Borrowed(text(only).unwrap_or_default()),
            parts => parts.iter().filter_map(text).collect::<Vec<_>>().join(separator).into(),
        }
    }
}

impl<'de: 'a, 'a, Part: Deserialize<'de>> Deserialize<'de> for Content<'a, Part> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ContentVisitor { takes_lists: true, content: PhantomData })
    }
}

struct ContentVisitor<'a, Part> {
    /// If false, a list is skipped and gives empty content.
    takes_lists: bool,
    content: PhantomData<Content<'a, Part>>,
}

impl<'de: 'a, 'a, Part: Deserialize<'de>> Visitor<'de> for ContentVisitor<'a, Part> {
    type Value = Content<'a, Part>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("text or parts")
    }

    fn visit_borrowed_str<E>(self, text: &'de str) -> Result<Self::Value, E> {
        Ok(Content { text: Str(Cow::Borrowed(text)), parts: Vec::new() })
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Content { text: Str(Cow::Owned(text.to_owned())), parts: Vec::new() })
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        if !self.takes_lists {
            return de::IgnoredAny.visit_seq(list).map(|_| Content::default());
        }
        let mut parts = Vec::new();
        while let Some(part) = list.next_element()? {
            // Most lists have one part, and a new `Vec`'s capacity of four is too large for the allocator's fast path.
            if parts.is_empty() {
                parts.reserve_exact(1);
            }
            parts.push(part);
        }
        Ok(Content { text: Str::default(), parts })
    }

    fn visit_map<A: MapAccess<'de>>(self, part: A) -> Result<Self::Value, A::Error> {
        Ok(Content { text: Str::default(), parts: vec![Part::deserialize(MapAccessDeserializer::new(part))?] })
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Content::default())
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Self::Value, E> {
        self.visit_borrowed_str(if value { "true" } else { "" })
    }

    fn visit_u64<E: de::Error>(self, _: u64) -> Result<Self::Value, E> {
        self.visit_unit()
    }

    fn visit_i64<E: de::Error>(self, _: i64) -> Result<Self::Value, E> {
        self.visit_unit()
    }

    fn visit_f64<E: de::Error>(self, _: f64) -> Result<Self::Value, E> {
        self.visit_unit()
    }
}

/// Reads a field that is `true` in one kind of record and a large object in another.
pub fn is_true<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Ok(&*Str::deserialize(deserializer)? == "true")
}

/// Reads an optional field, and treats it as absent if it has an unexpected shape.
pub fn if_valid<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    #[derive(serde::Deserialize)]
    #[serde(untagged)]
    enum Field<T> {
        Valid(T),
        Other(de::IgnoredAny),
    }
    Ok(if let Field::Valid(value) = Field::deserialize(deserializer)? { Some(value) } else { None })
}

/// Like [`if_valid`] but faster. Use it only for an object whose own fields all accept any shape.
pub fn if_object<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    Ok(deserializer.deserialize_any(ContentVisitor { takes_lists: false, content: PhantomData })?.parts.pop())
}

/// A number of tokens. Gateways also write `10.0` and `"10"`, and anything else counts as none.
#[derive(Default, Clone, Copy)]
pub struct Count(pub u64);

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(deserializer)?;
        let inexact = || value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
        let count = value.as_u64().or_else(|| inexact().filter(|count| *count < 1e15).map(|count| count as u64));
        Ok(Self(count.unwrap_or_default()))
    }
}

/// A time, written as Unix milliseconds or as RFC 3339. Anything else gives `None`.
#[derive(Debug, Default, Clone, Copy, serde::Deserialize)]
#[serde(from = "Value")]
pub struct LenientTime(pub Option<Time>);

impl From<Value> for LenientTime {
    fn from(value: Value) -> Self {
        let from_number = || Time::from_millis(value.as_f64().filter(|millis| *millis > 0.0)? as i64);
        Self(value.as_str().and_then(Time::parse).or_else(from_number))
    }
}

/// Returns the text of a tool's result of any shape. Of an object, that is the fields that hold its text, or else all
/// of it.
pub fn result_text(result: &Value) -> Cow<'_, str> {
    const TEXT: [&str; 7] = ["text", "output", "stdout", "stderr", "content", "diff", "message"];
    let texts: Vec<Cow<str>> = match result {
        Value::Null => return "".into(),
        Value::String(text) => return text.into(),
        Value::Array(items) => items.iter().map(result_text).collect(),
        Value::Object(_) if result["type"].as_str().is_some_and(is_media) => return "[image]".into(),
        Value::Object(fields) => TEXT.iter().filter_map(|name| fields.get(*name)).map(result_text).collect(),
        _ => Vec::new(),
    };
    if texts.is_empty() && !result.is_array() {
        return result.to_string().into();
    }
    texts.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n").into()
}

/// Whether a part of this `type` holds binary data.
pub fn is_media(kind: &str) -> bool {
    ["image", "video", "audio"].iter().any(|medium| kind.starts_with(medium))
}

/// Parses a string that holds JSON. Any other value is returned unchanged.
pub fn decoded(value: Value) -> Value {
    value.as_str().and_then(|text| parse(text.as_bytes()).ok()).unwrap_or(value)
}

/// Whether a record holds this text anywhere.
pub fn mentions(record: &[u8], text: &str) -> bool {
    memchr::memmem::find(record, text.as_bytes()).is_some()
}

/// Any record, of which only the `type` field is read.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub struct TypeField<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Str<'a>,
}

/// Returns the `type` of a record, which is parsed only if a [`Peek`] cannot tell.
pub fn kind_of(record: &[u8]) -> Result<String, Error> {
    match Peek::new(record).kind() {
        Some(kind) => Ok(kind.to_owned()),
        None => Ok(parse::<TypeField>(record)?.kind.to_string()),
    }
}

/// Serializes records as the content of a JSON Lines file.
pub fn to_lines(records: impl IntoIterator<Item = Value>) -> Vec<u8> {
    records.into_iter().flat_map(|record| (record.to_string() + "\n").into_bytes()).collect()
}
