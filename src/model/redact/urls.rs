//! Credentials in URLs: before the host, in the query, and in the path of a webhook.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::names;
use super::randomness::looks_random;
use super::scan;
use super::values::{has_digit, is_commit_or_uuid, is_file_name, is_placeholder, is_uuid};
use super::word_list::WordList;

const MAX_URL_BYTES: usize = 4096;

static SCHEME_END: LazyLock<Finder> = LazyLock::new(|| Finder::new("://"));

/// Parameters that grant access although their names are no secret's.
static PARAMETERS: WordList = WordList::new(
    "sig signature x-amz-signature x-goog-signature hmac key code appid app_id ak sk ticket otp session sessionid sid \
    jsessionid phpsessid auth",
);

/// Whoever knows the rest of such a URL may use it.
const WEBHOOKS: [&str; 12] = [
    "hooks.slack.com/services/",
    "hooks.slack.com/workflows/",
    "hooks.slack.com/triggers/",
    "hooks.zapier.com/hooks/catch/",
    "/api/webhooks/",
    "webhook.office.com/webhookb2/",
    "outlook.office.com/webhook/",
    "/bot/v2/hook/",
    "api.vercel.com/v1/integrations/deploy/",
    "api.netlify.com/build_hooks/",
    "maker.ifttt.com/use/",
    "hc-ping.com/",
];
/// These hosts take the API key as the last part of the path.
const KEYED_HOSTS: [&str; 4] = [".infura.io/", ".alchemy.com/v2/", ".alchemyapi.io/", ".quiknode.pro/"];

pub fn find<'a>(text: &'a str, secrets: &mut Vec<&'a str>) {
    let mut starts = SCHEME_END.find_iter(text.as_bytes()).peekable();
    while let Some(start) = starts.next() {
        // A URL inside another is looked at by itself.
        let limit = starts.peek().map_or(MAX_URL_BYTES, |next| MAX_URL_BYTES.min(next - start - 3));
        let is_end = |character: char| character.is_whitespace() || "\"'<>`".contains(character);
        let url = scan::until(scan::after(text, start + 3, limit), is_end);
        secrets.extend(user_info(url).filter(|secret| !is_placeholder(secret)));
        secrets.extend(secret_path(url));
        secrets.extend(parameters(url));
    }
}

/// The password before the host, or a token that stands there in place of a user. `url` has no scheme.
fn user_info(url: &str) -> Option<&str> {
    let authority = scan::until(url, |character| character == '/');
    let Some((credentials, _)) = authority.rsplit_once('@') else { return password_with_slash(url) };
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    if !matches!(password, "" | "x-oauth-basic") {
        return Some(password);
    }
    (user.len() >= 20 && user.chars().all(names::is_name_character)).then_some(user)
}

/// A password that was not encoded, unlike a port and a path with `@` in it.
fn password_with_slash(url: &str) -> Option<&str> {
    let (user, password) = url.split_once('@')?.0.split_once(':')?;
    let port = scan::until(password, |character| character == '/');
    let is_port = port.bytes().all(|byte| byte.is_ascii_digit()) || port.contains(['{', '$']);
    let is_password = !user.contains(['/', '['])
        && !password.ends_with('/')
        && (!is_port || looks_random(password) && !is_file_name(password));
    is_password.then_some(password)
}

/// The part of a URL's path that grants access.
pub fn secret_path(url: &str) -> Option<&str> {
    if !url.contains("hook") && !url.contains("hc-ping") && !url.contains("deploy/") && !url.contains("ifttt") {
        let rest = KEYED_HOSTS.iter().find_map(|host| Some(url.split_once(host)?.1))?;
        return names::names_in(rest).find(|part| part.len() >= 20 && looks_random(part));
    }
    let rest = WEBHOOKS.iter().find_map(|start| Some(url.split_once(start)?.1))?;
    let path = scan::until(rest, |character| !names::is_name_character(character) && !"/@".contains(character));
    (path.len() >= 20 || looks_random(path)).then_some(path).filter(|path| has_digit(path) || looks_random(path))
}

fn parameters(url: &str) -> impl Iterator<Item = &str> {
    url.split(['?', '&', '#', ';']).skip(1).filter_map(|parameter| {
        let (name, value) = parameter.split_once('=')?;
        let value = scan::until(value, |character| "\\)],".contains(character)).trim_end_matches('.');
        let name = name.to_ascii_lowercase();
        let is_generated = value.len() >= 16 && (looks_random(value) || is_uuid(value));
        let is_session_id = name.starts_with("session") && is_commit_or_uuid(value);
        (PARAMETERS.contains(&name) && is_generated && !is_session_id).then_some(value)
    })
}

/// The password of `user:password@tcp(host)/database`, where `at` is the offset of the `@`.
pub fn go_dsn_password(text: &str, at: usize) -> Option<&str> {
    let is_part = |character: char| !character.is_whitespace() && !"\"'`".contains(character);
    let credentials = scan::trailing(scan::before(text, at, 200), is_part);
    let credentials = credentials.rsplit("://").next()?;
    Some(credentials.split_once(':')?.1).filter(|password| !is_placeholder(password))
}
