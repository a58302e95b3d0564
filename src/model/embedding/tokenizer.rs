//! BERT's WordPiece tokenizer, read from a `tokenizer.json`.
//!
//! The general tokenizer libraries bring a regex engine, and take longer to load than a whole search may take.

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;
use serde::Deserialize;
use unicode_normalization::UnicodeNormalization;
use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};

/// BERT takes a longer word as unknown.
const MAX_WORD_CHARS: usize = 100;
/// What marks a token that continues a word.
const CONTINUATION: &str = "##";
const ONLY_WORDPIECE: &str = "it is not a WordPiece tokenizer, which is the only kind that is supported";

pub struct Tokenizer {
    vocabulary: HashMap<String, i32>,
    lowercase: bool,
    strip_accents: bool,
    start: i32,
    end: i32,
    unknown: i32,
}

#[derive(Deserialize)]
struct TokenizerFile {
    normalizer: Normalizer,
    model: WordPiece,
}

#[derive(Deserialize)]
struct Normalizer {
    lowercase: bool,
    /// If this is null, it follows `lowercase`.
    strip_accents: Option<bool>,
}

#[derive(Deserialize)]
struct WordPiece {
    continuing_subword_prefix: String,
    unk_token: String,
    vocab: HashMap<String, i32>,
}

impl Tokenizer {
    pub fn from_json(json: &[u8]) -> Result<Self> {
        let TokenizerFile { normalizer, model } = serde_json::from_slice(json).context(ONLY_WORDPIECE)?;
        ensure!(model.continuing_subword_prefix == CONTINUATION, ONLY_WORDPIECE);
        let id = |token: &str| model.vocab.get(token).copied().with_context(|| format!("it has no {token} token"));
        Ok(Self {
            lowercase: normalizer.lowercase,
            strip_accents: normalizer.strip_accents.unwrap_or(normalizer.lowercase),
            start: id("[CLS]")?,
            end: id("[SEP]")?,
            unknown: id(&model.unk_token)?,
            vocabulary: model.vocab,
        })
    }

    /// Returns at most `max_tokens` ids, counting the two that mark the start and the end.
    pub fn encode(&self, text: &str, max_tokens: usize) -> Vec<i32> {
        let mut ids = vec![self.start];
        for word in self.normalize(text).split_whitespace() {
            if ids.len() >= max_tokens {
                break;
            }
            ids.extend(self.split_word(word).unwrap_or_else(|| vec![self.unknown]));
        }
        ids.truncate(max_tokens - 1);
        ids.push(self.end);
        ids
    }

    /// Folds the text as the model expects, and puts spaces around each character that is a word of its own.
    fn normalize(&self, text: &str) -> String {
        let mut text = text.to_owned();
        if self.strip_accents {
            text = text.nfd().filter(|letter| letter.general_category() != GeneralCategory::NonspacingMark).collect();
        }
        if self.lowercase {
            text = text.chars().flat_map(char::to_lowercase).collect();
        }
        let mut spaced = String::with_capacity(text.len());
        for character in text.chars() {
            let group = character.general_category_group();
            if character.is_ascii_punctuation() || group == GeneralCategoryGroup::Punctuation || is_han(character) {
                spaced.extend([' ', character, ' ']);
            } else if character.is_whitespace() || group != GeneralCategoryGroup::Other {
                spaced.push(character);
            }
        }
        spaced
    }

    /// Splits a word into the longest known pieces, from left to right. Returns `None` if some part has no piece.
    fn split_word(&self, word: &str) -> Option<Vec<i32>> {
        if word.chars().count() > MAX_WORD_CHARS {
            return None;
        }
        let mut ids = Vec::new();
        let mut rest = word;
        while !rest.is_empty() {
            let prefix = if ids.is_empty() { "" } else { CONTINUATION };
            let mut piece = format!("{prefix}{rest}");
            while !self.vocabulary.contains_key(&piece) {
                piece.pop();
                if piece.len() == prefix.len() {
                    return None;
                }
            }
            ids.push(self.vocabulary[&piece]);
            rest = &rest[piece.len() - prefix.len()..];
        }
        Some(ids)
    }
}

/// Whether a character is in one of the blocks of Chinese characters. BERT does not split kana or hangul.
fn is_han(character: char) -> bool {
    matches!(u32::from(character), 0x3400..=0x4dbf | 0x4e00..=0x9fff | 0xf900..=0xfaff | 0x20000..=0x2fa1f)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const TOKENS: [&str; 11] = ["[UNK]", "[CLS]", "[SEP]", "cafe", "un", "##do", "##d", "##ne", "-", "—", "文"];

    fn tokens(text: &str, max_tokens: usize) -> String {
        let vocab: HashMap<&str, usize> = TOKENS.into_iter().zip(0..).collect();
        let model = json!({"continuing_subword_prefix": "##", "unk_token": "[UNK]", "vocab": vocab});
        let file = json!({"normalizer": {"lowercase": true, "strip_accents": null}, "model": model});
        let ids = Tokenizer::from_json(file.to_string().as_bytes()).unwrap().encode(text, max_tokens);
        ids.iter().map(|id| TOKENS[*id as usize]).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn words_are_folded_and_split_into_the_longest_pieces() {
        assert_eq!(tokens("CAFÉ-Undone", 99), "[CLS] cafe - un ##do ##ne [SEP]");
        assert_eq!(tokens("un\u{200b}do—文文\tundx", 99), "[CLS] un ##do — 文 文 [UNK] [SEP]");
        assert_eq!(tokens("", 99), "[CLS] [SEP]");
    }

    #[test]
    fn a_long_text_is_cut_and_still_ends_with_the_end_token() {
        assert_eq!(tokens("undone undone", 4), "[CLS] un ##do [SEP]");
    }
}
