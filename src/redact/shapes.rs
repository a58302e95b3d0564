//! Secrets that can be told by their shape.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::{Regex, RegexBuilder};

use super::values::is_placeholder;

/// Each with a sample that it must match. `~` keeps a sample from looking real to a scanner.
const KEYS: &[(&str, &str)] = &[
    (r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}", "AKIA~IOSFODNN7EXAMPLE"),
    (r"gh[pousr]_[A-Za-z0-9]{20,}", "ghp_~0123456789abcdefghijklmnopqrstuvwxyz"),
    (r"github_pat_\w{20,}", "github_pat_~11AAAAAAA0_0123456789abcdefghij"),
    (r"gl(?:pat|dt|rt|ptt)-[\w.-]{19,}\w", "glpat-~0123456789abcdefghij"),
    (r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{16,}", "sk-ant-~api03-0123456789abcdefghij"),
    (r"sk-[A-Za-z0-9]{20,}", "sk-~0123456789abcdefghijklmn"),
    (r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}", "sk_live_~0123456789abcdefghij"),
    (r"(?:xox[abeprs]|xapp)-[A-Za-z0-9-]{10,}", "xoxb-~1234-5678-abcdefgh"),
    (r"hooks\.slack\.com/(?:services|workflows)/[\w/]{20,}", "hooks.slack.com/~services/T000/B000/0123456789abcdef"),
    (r"discord(?:app)?\.com/api/webhooks/\d+/[\w-]{20,}", "discord.com/api/~webhooks/1/0123456789abcdefghij"),
    (r"AIza[\w-]{30,}", "AIza~0123456789abcdefghijklmnopqrstuvwxy"),
    (r"(?:GOCSPX-|ya29\.)[\w.-]{19,}\w", "ya29.~0123456789abcdefghij"),
    (
        r"(?:npm|hf|gsk|r8|sbp|shp(?:at|ss|ca)|do[por]_v1|lin_api|ntn)_[A-Za-z0-9]{30,}",
        "npm_~0123456789abcdefghijklmnopqrstuvwxyz",
    ),
    (r"(?:xai|pplx)-[A-Za-z0-9]{32,}", "xai-~0123456789abcdefghijklmnopqrstuv"),
    (r"(?:pypi-AgE|dckr_pat_|tskey-|hv[sb]\.|AGE-SECRET-KEY-1)[\w-]{20,}", "dckr_pat_~0123456789abcdefghij"),
    (r"\d{8,10}:AA[\w-]{33}", "123456789:~AA0123456789abcdefghijklmnopqrstuvw"),
    (r"SG\.[\w-]{16,}\.[\w-]{16,}", "SG.~0123456789abcdef.0123456789abcdef"),
    (r"eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]{8,}", "eyJ~hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl"),
];

/// The secret is the first group.
const IN_CONTEXT: &[&str] = &[
    r#"://[^\s/:@"'<>]*:([^\s/"'<>]+)@[\w\[]"#,
    // A password with a slash in it, which a port and a path are not.
    r#"://[^\s/:@"'<>\[]*:(\d*[^\s\d/@"'<>{][^\s/@"'<>]*/[^\s@"'<>]*[^\s/@"'<>])@[\w\[]"#,
    r#"\w:([^\s/"'`][^\s"'`]*)@(?:tcp|unix)\("#,
    r"://([\w-]{20,})(?::(?:x-oauth-basic)?)?@\w",
    concat!(
        r#"(?i)authorization\\?["']?\]?\s?[:=,]\s*(?:\\?"?value\\?"?: *)?\\?["'`]?"#,
        r"(?:bearer|basic|token|digest|negotiate|apikey|api-key|bot) +([\w.~+/=:-]{4,})",
    ),
    r#"(?i)authorization\\?["']?: *\\?["']?([\w.~+/=-]*\d[\w.~+/=-]{7,})"#,
    r"Bearer +([\w.~+/=-]*\d[\w.~+/=-]{15,})",
    r#"[Cc]ookie: *([\w.-]+=[^\r\n"']{6,})"#,
    r#"curl [^\n|;]*?(?:-u|--user)[ =]["']?[^\s:"']+:([^\s"']+)"#,
    r"(?i)(?:(?:with|login|encrypted|user \S+|role \S+) password|identified (?:with \w+ )?by) '([^'\n]+)'",
    r#"machine \S+\s+login \S+\s+password ([^\s"'\\]+)"#,
    r"[?&](?:sig|signature|X-Amz-Signature|key|code)=([\w%.~+/-]{20,})",
];

fn compile(pattern: &str) -> Option<Regex> {
    RegexBuilder::new(pattern).unicode(false).build().ok()
}

static ANY_KEY: LazyLock<Option<Regex>> =
    LazyLock::new(|| compile(&KEYS.iter().map(|(pattern, _)| *pattern).collect::<Vec<_>>().join("|")));
static CONTEXTS: LazyLock<Vec<Regex>> =
    LazyLock::new(|| IN_CONTEXT.iter().filter_map(|pattern| compile(pattern)).collect());

pub fn find(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    // In JSON that is quoted as text, a key may follow an escaped newline.
    let starts_word = |key: &Range<usize>| !matches!(bytes[..key.start], [.., before, last] if last.is_ascii_alphanumeric() && before != b'\\');
    let mut secrets: Vec<_> =
        ANY_KEY.iter().flat_map(|keys| keys.find_iter(bytes)).map(|key| key.range()).filter(starts_word).collect();
    let in_context = CONTEXTS
        .iter()
        .flat_map(|pattern| pattern.captures_iter(bytes))
        .filter_map(|found| Some(found.get(1)?.range()));
    secrets.extend(in_context.filter(|secret| text.get(secret.clone()).is_some_and(|secret| !is_placeholder(secret))));
    secrets
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pattern_compiles_and_finds_its_sample_whole() {
        assert_eq!(CONTEXTS.len(), IN_CONTEXT.len());
        for (pattern, sample) in KEYS {
            let text = format!("use ({}).", sample.replace('~', ""));
            assert_eq!(find(&text).first(), Some(&(5..text.len() - 2)), "{pattern}");
        }
    }
}
