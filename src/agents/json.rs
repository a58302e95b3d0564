//! Parsing JSON as agents write it: large, mostly skippable, and now and then slightly broken.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};

use serde_json::Value;

use crate::session::Time;

pub type Error = jiter::serde::Error;

pub fn parse<'a, T: Deserialize<'a>>(record: &'a [u8]) -> Result<T, Error> {
    jiter::serde::from_slice(record)
}

/// Replaces bytes that are not UTF-8, and escapes of half a surrogate pair, with U+FFFD, and the `NaN` and
/// `Infinity` that Python writes with null. `None` if there are none.
pub fn repair(record: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = String::from_utf8_lossy(record).into_owned().into_bytes();
    let unit = |bytes: &[u8], at: usize| {
        let digits = bytes.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut at = 0;
    while let Some(escape) = bytes.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += escape;
        match (unit(&bytes, at), unit(&bytes, at + 6)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => at += 10,
            (Some(0xd800..=0xdfff), _) => bytes[at + 2..at + 6].copy_from_slice(b"fffd"),
            _ => {}
        }
        at += 2;
    }
    if mentions(&bytes, "NaN") || mentions(&bytes, "Infinity") {
        bytes = without_non_numbers(&bytes)?;
    }
    (bytes != record).then_some(bytes)
}

fn without_non_numbers(record: &[u8]) -> Option<Vec<u8>> {
    static TOKEN: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"(?s-u)"(?:[^"\\]|\\.)*"?|-?Infinity|NaN"#).ok());
    let (mut mended, mut copied) = (Vec::new(), 0);
    for token in TOKEN.as_ref()?.find_iter(record).filter(|token| !token.as_bytes().starts_with(b"\"")) {
        mended.extend([&record[copied..token.start()], b"null"].concat());
        copied = token.end();
    }
    mended.extend(&record[copied..]);
    Some(mended)
}

/// Reads the start of a compactly written object without parsing it, so that a record can be dropped unread.
/// It only ever answers for the object itself, never for one nested in it, and says `None` when in doubt.
#[derive(Clone, Copy)]
pub struct Peek<'a> {
    /// The fields up to the first nested object.
    head: &'a [u8],
    rest: &'a [u8],
}

impl<'a> Peek<'a> {
    pub fn new(object: &'a [u8]) -> Self {
        let fields = object.get(1..).unwrap_or_default();
        let (head, rest) = fields.split_at(memchr::memchr(b'{', fields).unwrap_or(fields.len()));
        Self { head, rest }
    }

    /// The value of the `type` field.
    pub fn kind(self) -> Option<&'a str> {
        const FIELD: &[u8] = b"\"type\":\"";
        let colon = memchr::memchr_iter(b':', self.head).find(|&colon| {
            colon.checked_sub(FIELD.len() - 2).is_some_and(|start| self.head[start..].starts_with(FIELD))
        })?;
        let value = &self.head[colon + 2..];
        str::from_utf8(&value[..memchr::memchr(b'"', value)?]).ok()
    }

    /// The first nested object, if it is the value of `field`.
    pub fn nested(self, field: &str) -> Option<Self> {
        let before = self.head.strip_suffix(b"\":")?.strip_suffix(field.as_bytes())?;
        (before.ends_with(b"\"") && !self.rest.is_empty()).then(|| Self::new(self.rest))
    }
}

/// A copy of a compactly written record in which the object after `field`, such as `,"name":`, is null. Hopping from
/// quote to quote passes a large object several times faster than parsing does. `None` if there is no such object.
pub fn blanked<'a>(record: &[u8], field: &memchr::memmem::Finder, copy: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    let (head, object) = record.split_at(field.find(record)? + field.needle().len());
    let (mut at, mut depth) = object.starts_with(b"{").then_some((1, 1))?;
    while depth > 0 {
        match object.get(at)? {
            b'{' => depth += 1,
            b'}' => depth -= 1,
            b'"' => {
                let text = &object[at + 1..];
                let is_bare =
                    |quote: &usize| text[..*quote].iter().rev().take_while(|it| **it == b'\\').count() % 2 == 0;
                at += 1 + memchr::memchr_iter(b'"', text).find(is_bare)?;
            }
            _ => {}
        }
        at += 1;
    }
    copy.clear();
    [head, b"null", &object[at..]].iter().for_each(|piece| copy.extend_from_slice(piece));
    Some(copy)
}

/// A string, borrowed from the record where it has no escapes. Null and absence are the empty string.
#[derive(Debug, Default, Clone)]
pub struct Str<'a>(Cow<'a, str>);

impl Str<'_> {
    pub fn present(&self) -> Option<&str> {
        Some(&*self.0).filter(|text| !text.is_empty())
    }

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

/// What agents put in a message: a string, one part, or a list of parts.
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
    /// The string, or the text of the parts with `separator` between.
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
            // Most lists have one part, and room for four is too large for the allocator's quick path.
            parts.reserve_exact(usize::from(parts.is_empty()));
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

/// Reads a field that its record can do without, as absent if it has another shape.
pub fn if_sound<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    #[derive(serde::Deserialize)]
    #[serde(untagged)]
    enum Field<T> {
        Sound(T),
        Other(de::IgnoredAny),
    }
    Ok(if let Field::Sound(value) = Field::deserialize(deserializer)? { Some(value) } else { None })
}

/// Like [`if_sound`], and quicker, for an object whose own fields all take any shape.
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

/// A time, written as Unix milliseconds or as RFC 3339. Anything else is no time.
#[derive(Debug, Default, Clone, Copy, serde::Deserialize)]
#[serde(from = "Value")]
pub struct Moment(pub Option<Time>);

impl From<Value> for Moment {
    fn from(value: Value) -> Self {
        let from_number = || Time::from_millis(value.as_f64().filter(|millis| *millis > 0.0)? as i64);
        Self(value.as_str().and_then(Time::parse).or_else(from_number))
    }
}

/// The text of a tool's result of any shape. Of an object, that is the fields that hold its text, or else all of it.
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

/// The value inside a string of JSON. Anything else stays as it is.
pub fn decoded(value: Value) -> Value {
    value.as_str().and_then(|text| parse(text.as_bytes()).ok()).unwrap_or(value)
}

/// Whether a record holds this text anywhere.
pub fn mentions(record: &[u8], text: &str) -> bool {
    memchr::memmem::find(record, text.as_bytes()).is_some()
}

/// The `type` of any record.
#[derive(Default, serde::Deserialize)]
#[serde(default)]
pub struct Typed<'a> {
    #[serde(borrow, rename = "type")]
    pub kind: Str<'a>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repair_mends_lone_surrogates_and_leaves_pairs() {
        let broken = br#"["\ud83d", "\ud83d\ude00", "\\ud83d", "\ude00\ud83d\n"]"#;
        let mended: Vec<String> = parse(&repair(broken).unwrap()).unwrap();
        assert_eq!(mended, ["\u{fffd}", "😀", "\\ud83d", "\u{fffd}\u{fffd}\n"]);
        assert_eq!(repair(br#""\ud83d\ude00""#), None);
    }

    #[test]
    fn repair_makes_null_of_what_is_no_number() {
        assert_eq!(repair(br#"[NaN, "\"NaN\\", -Infinity]"#).unwrap(), br#"[null, "\"NaN\\", null]"#);
        assert_eq!(repair(br#"["NaN", "Infinity"#), None);
    }

    #[test]
    fn blanking_ends_where_the_object_does() {
        let blank = |record: &str| {
            let field = memchr::memmem::Finder::new(r#","echo":"#);
            blanked(record.as_bytes(), &field, &mut Vec::new()).map(|copy| String::from_utf8_lossy(copy).into_owned())
        };
        let record = r#"{"a":",\"echo\":{","echo":{"b":"}\"}\\","c":[{}]},"d":{"e":1}}"#;
        assert_eq!(blank(record).unwrap(), r#"{"a":",\"echo\":{","echo":null,"d":{"e":1}}"#);
        assert_eq!(blank(r#"{"a":1,"echo":"text"}"#), None);
        assert_eq!(blank(r#"{"a":1,"echo":{"cut":"sho"#), None);
    }

    #[test]
    fn peeking_never_takes_a_nested_or_quoted_type() {
        let kind = |record: &'static str| Peek::new(record.as_bytes()).kind();
        assert_eq!(kind(r#"{"a":1,"type":"user","b":{"type":"text"}}"#), Some("user"));
        assert_eq!(kind(r#"{"b":{"type":"text"},"type":"user"}"#), None);
        assert_eq!(kind(r#"{"a":"\"type\":\"x\"","subtype":"y"}"#), None);
        let peek = Peek::new(br#"{"type":"event","payload":{"type":"inner"}}"#);
        assert_eq!(peek.nested("payload").and_then(Peek::kind), Some("inner"));
        assert!(peek.nested("load").is_none());
    }
}
