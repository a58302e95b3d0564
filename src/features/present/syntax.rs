//! Syntax highlighting. It only classifies pieces of code as [`Token`]s, and the caller chooses the colors.

use std::ops::Range;
use std::sync::LazyLock;

use syntect::easy::HighlightLines;
use syntect::highlighting::{Color, StyleModifier, Theme, ThemeItem};
use syntect::parsing::{SyntaxReference, SyntaxSet};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Token {
    Comment,
    Keyword,
    Text,
    Constant,
    Function,
    Type,
    Key,
    Added,
    Removed,
}

const SCOPES: [(Token, &str); 9] = [
    (Token::Comment, "comment, meta.diff.range, meta.diff.header"),
    (Token::Keyword, "keyword - keyword.operator, keyword.operator.word, storage, variable.language, markup.heading"),
    (Token::Text, "string, markup.raw"),
    (Token::Constant, "constant, support.constant, variable.parameter.option, variable.other.readwrite.shell"),
    (Token::Function, "entity.name.function, support.function, variable.function, support.macro"),
    (Token::Type, "entity.name, support.type, support.class, entity.other.inherited-class"),
    (Token::Key, "entity.name.tag, entity.other.attribute-name, meta.mapping.key string, support.type.property-name"),
    (Token::Added, "markup.inserted"),
    (Token::Removed, "markup.deleted"),
];

/// A longer line is minified or encoded, and could keep the grammar's patterns busy for minutes.
const MAX_LINE_BYTES: usize = 1000;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(two_face::syntax::extra_newlines);

/// A theme that encodes tokens as colors: the red channel is the token's position in [`SCOPES`], counted from 1.
static TOKEN_THEME: LazyLock<Theme> = LazyLock::new(|| {
    let item = |(number, (_, selectors)): (u8, &(Token, &str))| {
        let style = StyleModifier { foreground: Some(Color { r: number, ..Color::BLACK }), ..StyleModifier::default() };
        Some(ThemeItem { scope: selectors.parse().ok()?, style })
    };
    Theme { scopes: (1..).zip(&SCOPES).filter_map(item).collect(), ..Theme::default() }
});

/// `language` is what follows a Markdown fence, or the path of a file.
fn syntax(language: &str) -> Option<&'static SyntaxReference> {
    let name = language.rsplit('/').next()?;
    let extension = name.rsplit('.').next()?.to_lowercase();
    let alias = match extension.as_str() {
        "shell" | "zsh" | "console" | "shellscript" => "sh",
        "jsx" | "mjs" | "cjs" | "node" => "js",
        "jsonc" | "json5" | "jsonl" => "json",
        "golang" => "go",
        "csharp" => "cs",
        "mdx" => "md",
        other => other,
    };
    SYNTAXES.find_syntax_by_extension(name).or_else(|| SYNTAXES.find_syntax_by_token(alias))
}

/// The tokens of some code, in order. There are none for a language that is not known.
pub fn tokens(language: &str, code: &str) -> Vec<(Range<usize>, Token)> {
    let Some(syntax) = Some(language).filter(|language| !language.is_empty()).and_then(syntax) else {
        return Vec::new();
    };
    let mut highlighter = HighlightLines::new(syntax, &TOKEN_THEME);
    let mut tokens = Vec::new();
    let mut start = 0;
    for line in code.split_inclusive('\n') {
        let pieces = if line.len() <= MAX_LINE_BYTES {
            highlighter.highlight_line(line, &SYNTAXES).unwrap_or_default()
        } else {
            Vec::new()
        };
        let mut at = start;
        for (style, piece) in pieces {
            let token = usize::from(style.foreground.r).checked_sub(1).and_then(|number| SCOPES.get(number));
            tokens.extend(token.map(|(token, _)| (at..at + piece.len(), *token)));
            at += piece.len();
        }
        start += line.len();
    }
    tokens
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn todays_languages_are_known_by_name_and_by_file() {
        for (language, code, piece, token) in [
            ("typescript", "interface Cart { total: number }", "interface", Token::Keyword),
            ("src/App.tsx", "const a = <div />", "div", Token::Key),
            ("Cargo.toml", "edition = 2024", "2024", Token::Constant),
            ("shell", "cargo test # all", "cargo", Token::Function),
            ("deploy/Dockerfile", "FROM debian", "FROM", Token::Keyword),
            ("kotlin", "fun main() {}", "fun", Token::Keyword),
            ("main.zig", "const x = 1;", "const", Token::Keyword),
        ] {
            let found: Vec<_> =
                tokens(language, code).into_iter().map(|(range, token)| (code[range].trim(), token)).collect();
            assert!(found.contains(&(piece, token)), "{language}: {found:?}");
        }
    }

    #[test]
    fn a_minified_line_is_left_plain_and_the_next_is_not() {
        let code = format!("{}\nreturn 1", "var a=1;".repeat(130_000));
        assert_eq!(tokens("js", &code).first().map(|(range, _)| &code[range.clone()]), Some("return"));
    }
}
