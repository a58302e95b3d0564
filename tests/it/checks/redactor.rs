//! No text keeps a secret beside it from being removed, and text is changed only where something was removed.

use everywhere::redact::{MARK, Redactor};
use serde_json::Value;

const SECRET: &str = concat!("ghp", "_Zq8vLk2Pw9XyT4mB7nC1dF5gH3jK6sA0eR2u");

pub fn check(text: &str) {
    let mut redactor = Redactor::default();
    let clean = redactor.text(text);
    assert!(if redactor.removed == 0 { clean == text } else { clean.contains(MARK) }, "{clean:?}");

    let (before, after) = text.split_at(text.floor_char_boundary(text.len() / 2));
    let planted = format!("{before} {SECRET} {after}");
    let keeps_secret = |clean: &str| clean.contains(&SECRET[8..24]) && !text.contains(&SECRET[8..24]);
    for part in [0..planted.len(), 0..before.len() + 30, before.len() + 6..planted.len()] {
        let clean = redactor.excerpt(&planted, part);
        assert!(!keeps_secret(&clean), "{clean:?}");
    }
    let input = Value::Array(vec![serde_json::from_str(text).unwrap_or(text.split(' ').collect()), planted.into()]);
    let clean = redactor.fields(&input, &mut |redactor, text| redactor.text(text).into_owned());
    assert!(!keeps_secret(&clean.to_string()), "{clean}");
}
