//! Looks at a compactly written record without parsing all of it.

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

    /// Returns the value of the `type` field.
    pub fn kind(self) -> Option<&'a str> {
        self.text("type")
    }

    /// Returns the value of a field that holds a string with no escapes.
    pub fn text(self, field: &str) -> Option<&'a str> {
        let colon = memchr::memchr_iter(b':', self.head).find(|&colon| {
            let before_name = self.head[..colon].strip_suffix(b"\"").and_then(|key| key.strip_suffix(field.as_bytes()));
            before_name.is_some_and(|before| before.ends_with(b"\"")) && self.head.get(colon + 1) == Some(&b'"')
        })?;
        let value = &self.head[colon + 2..];
        str::from_utf8(&value[..memchr::memchr(b'"', value)?]).ok()
    }

    /// Returns the first nested object, if it is the value of `field`.
    pub fn nested(self, field: &str) -> Option<Self> {
        let before = self.head.strip_suffix(b"\":")?.strip_suffix(field.as_bytes())?;
        (before.ends_with(b"\"") && !self.rest.is_empty()).then(|| Self::new(self.rest))
    }
}

/// Copies a compactly written record, with null in place of the object after `field`, such as `,"name":`. Hopping from
/// quote to quote skips a large object several times faster than parsing does. Returns `None` if there is no such
/// object.
pub fn with_null_field<'a>(record: &[u8], field: &memchr::memmem::Finder, copy: &'a mut Vec<u8>) -> Option<&'a [u8]> {
    let (head, object) = record.split_at(field.find(record)? + field.needle().len());
    if !object.starts_with(b"{") {
        return None;
    }
    let mut at = 1;
    let mut depth = 1;
    while depth > 0 {
        match object.get(at)? {
            b'{' => depth += 1,
            b'}' => depth -= 1,
            b'"' => {
                let text = &object[at + 1..];
                let is_unescaped =
                    |quote: &usize| text[..*quote].iter().rev().take_while(|byte| **byte == b'\\').count() % 2 == 0;
                at += 1 + memchr::memchr_iter(b'"', text).find(is_unescaped)?;
            }
            _ => {}
        }
        at += 1;
    }
    copy.clear();
    copy.extend_from_slice(head);
    copy.extend_from_slice(b"null");
    copy.extend_from_slice(&object[at..]);
    Some(copy)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blanking_ends_where_the_object_does() {
        let blank = |record: &str| {
            let field = memchr::memmem::Finder::new(r#","echo":"#);
            with_null_field(record.as_bytes(), &field, &mut Vec::new())
                .map(|copy| String::from_utf8_lossy(copy).into_owned())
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
