//! Collecting the values that one session shows to be secret.

use super::values::{is_commit_or_uuid, is_distinctive, looks_random};
use super::{MARK, find_by_pattern};
use crate::session::{Session, TurnKind, text};

pub fn secret_values(session: &Session) -> Vec<String> {
    let mut values = Vec::new();
    let mut scan = |raw: &str| {
        let text = text::without_escapes(raw);
        let found = find_by_pattern(&text).into_iter().map(|range| &text[range]);
        values.extend(found.filter(|value| is_distinctive(value) && !value.contains(MARK)).map(str::to_owned));
    };
    for turn in &session.turns {
        scan(&turn.text);
        scan(&turn.reasoning);
        for call in turn.calls.iter().flat_map(|call| std::iter::once(call).chain(&call.steps)) {
            text::for_each_leaf(&call.input, &mut scan);
            if let Some(output) = &call.output {
                scan(&output.text());
            }
        }
    }
    for turn in session.turns.iter().filter(|turn| turn.kind.is_prompt() || turn.kind == TurnKind::Remark) {
        let words = turn.text.split(|character: char| !character.is_ascii_alphanumeric());
        let random = words.filter(|word| word.len() >= 24 && looks_random(word) && !is_commit_or_uuid(word));
        values.extend(random.map(str::to_owned));
    }
    values
}
