//! Recognizing a stored file that a later release wrote.
//!
//! Each of our JSON formats has a `format_version`. It has to be checked before the rest is parsed, because the rest of
//! a later format may not parse at all, and the file would then be taken for a damaged one.

use serde::Deserialize;

/// Returns the `format_version` of a JSON object if it is higher than `supported`.
///
/// Returns `None` for anything else, also for text that is not JSON. The caller's own parsing reports that.
pub fn newer_than(supported: u32, json: &[u8]) -> Option<u32> {
    #[derive(Deserialize)]
    struct Versioned {
        format_version: u32,
    }
    let Versioned { format_version } = serde_json::from_slice(json).ok()?;
    (format_version > supported).then_some(format_version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_higher_version_is_reported() {
        assert_eq!(newer_than(1, br#"{"format_version": 2, "unknown": []}"#), Some(2));
        for json in [r#"{"format_version": 1}"#, "{}", "not JSON"] {
            assert_eq!(newer_than(1, json.as_bytes()), None, "{json}");
        }
    }
}
