//! Choosing the passages to embed, and the text that the model gets for each.
//!
//! The model is slow, so only about a third of all passages are embedded: the start of a session, and each
//! prompt with the start of its answer. On a real history, embedding the others too made the results no better.

use std::borrow::Cow;

use anyhow::Result;
use foldhash::HashSet;

use crate::features::privacy::View;
use crate::index::{self, EmbeddedPassage, Entry, Field, Passage, ProseText, TextDigest};

/// How many passages are taken from the start of a top-level session, which usually says what the session is for.
const OPENING_PASSAGES: usize = 8;
/// A shorter text, such as "yes, go on", means too little by itself.
const MIN_BYTES: usize = 24;
/// A longer word is a path, a URL or a hash, which takes many tokens and adds little meaning.
const MAX_WORD_BYTES: usize = 40;

pub struct PassageText {
    pub key: EmbeddedPassage,
    pub text: String,
}

/// Returns the chosen passages of a session and of its record. `view` has to redact: one vector serves the user's
/// searches and those of agents, and no secret may sway what an agent finds.
pub fn to_embed(view: &View, entry: &Entry) -> Result<Vec<PassageText>> {
    let index = &view.history.index;
    let mut chosen = index.passages(entry.row, |texts| choose(view, entry, texts, false))?;
    if let Some(record) = entry.record.as_ref().filter(|record| record.row != entry.row) {
        chosen.extend(index.passages(record.row, |texts| choose(view, entry, texts, true))?);
    }
    Ok(chosen)
}

fn choose(view: &View, entry: &Entry, texts: &[ProseText], in_record: bool) -> Vec<PassageText> {
    // What a fork has copied is found in its parent.
    let has_parent = entry.parent.is_some_and(|parent| view.catalog().entry(parent.id).is_some());
    let first_own_turn = if has_parent { entry.inherited.turns } else { 0 };
    let mut redacted = RedactedTexts { view, entry, texts, latest: None };
    let mut chosen = Vec::new();
    let mut opening_left = if entry.is_subagent() { 0 } else { OPENING_PASSAGES };
    for (number, passage) in index::cut_passages(texts).iter().enumerate() {
        let Some(first) = passage.pieces.first() else { continue };
        let ProseText { turn, place, .. } = texts[first.text];
        // The rest of a record is excerpts of the session.
        if place != Field::Summary && (in_record || turn < first_own_turn) {
            continue;
        }
        let starts_prompt = place == Field::Prompt && first.range.start == 0;
        if opening_left == 0 && !starts_prompt && place != Field::Summary {
            continue;
        }
        opening_left = opening_left.saturating_sub(1);
        let mut text = redacted.words_of(passage).join(" ");
        if chosen.is_empty() && entry.is_named && !in_record {
            text = format!("{}. {text}", view.entry(entry).title());
        }
        if text.len() >= MIN_BYTES || (chosen.is_empty() && !text.is_empty()) {
            chosen
                .push(PassageText { key: EmbeddedPassage { in_record, number, digest: TextDigest::of(&text) }, text });
        }
    }
    chosen
}

/// Gives the words of passages without their secrets.
///
/// A text has to be redacted whole, and that would move the cuts between passages. So the passages are cut from the
/// original, and keep only the words that the redacted text still has.
struct RedactedTexts<'a> {
    view: &'a View<'a>,
    entry: &'a Entry,
    texts: &'a [ProseText<'a>],
    /// The text that was redacted last. The next passage is often in the same one.
    latest: Option<RedactedText>,
}

struct RedactedText {
    position: usize,
    /// The words that are left, or `None` if nothing was removed.
    words: Option<HashSet<String>>,
}

impl<'a> RedactedTexts<'a> {
    fn words_of(&mut self, passage: &Passage) -> Vec<&'a str> {
        let mut words = Vec::new();
        for piece in &passage.pieces {
            let whole = self.texts[piece.text].text;
            self.latest.take_if(|latest| latest.position != piece.text);
            let redacted = self.latest.get_or_insert_with(|| {
                let words = match self.view.text(self.entry, whole) {
                    Cow::Borrowed(_) => None,
                    Cow::Owned(clean) => Some(clean.split_whitespace().map(str::to_owned).collect()),
                };
                RedactedText { position: piece.text, words }
            });
            let is_left = |word: &&str| redacted.words.as_ref().is_none_or(|words| words.contains(*word));
            words.extend(whole[piece.range.clone()].split_whitespace().filter(is_left).filter_map(without_markup));
        }
        words
    }
}

/// Strips Markdown's marks from a word. Returns `None` for what is not a word of any language.
fn without_markup(word: &str) -> Option<&str> {
    let before_link = word.split("](").next().unwrap_or(word);
    let word = before_link.trim_matches(['*', '`', '#', '|', '[', ']']);
    // Chinese and Japanese have no spaces, so their "words" are long.
    let is_too_long = word.len() > MAX_WORD_BYTES && word.is_ascii();
    (word.contains(char::is_alphabetic) && !is_too_long).then_some(word)
}
