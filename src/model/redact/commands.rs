//! Secrets on a command line that no name gives away: after a short flag, as an operand, or piped into a program.

use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use super::names::{self, names_in};
use super::randomness::looks_random;
use super::scan::{self, Scan, range_of};
use super::shell::{Command, unquote};
use super::values::{is_file_name, is_location, is_password_among_code, is_placeholder};
use super::{headers, sources};

/// Where a program takes a secret.
#[derive(Clone, Copy)]
enum Place {
    /// The first value of one of these flags, which are separated by spaces.
    Flag(&'static str),
    /// Only as `-psecret`. To MySQL, `-p name` names a database.
    Attached(&'static str),
    /// A flag's value that is a user, a separator and a password.
    UserAndPassword(&'static str, char),
    /// `user/password@database`
    OracleLogin,
    /// The last operand, if there are at least so many.
    LastOperand(usize),
    /// An operand that looks like a password.
    AnyOperand,
    /// The word after this one.
    After(&'static str),
    /// The value of `-p`, if it looks like a password.
    BesideUser,
    Cookies,
    /// `pass:secret`
    OpensslSource,
    /// The value that is put into a store of secrets.
    Stored,
    /// Text that is printed into a program or a file that takes a secret.
    Piped,
    HereString,
}

use Place::*;

/// The start of a command, in lowercase, and where it takes secrets. The first word may be a subcommand.
const PROGRAMS: &[(&str, &[Place])] = &[
    ("mysql", &[Attached("-p")]),
    ("mariadb", &[Attached("-p")]),
    ("mongo", &[Flag("-p")]),
    ("sshpass ", &[Flag("-p")]),
    ("login -", &[Flag("-p")]),
    ("docker login ", &[Flag("-p")]),
    ("podman login ", &[Flag("-p")]),
    ("registry login ", &[Flag("-p")]),
    ("oc login ", &[Flag("-p")]),
    ("vault login ", &[AnyOperand]),
    ("cargo login ", &[AnyOperand]),
    ("twine ", &[Flag("-p")]),
    ("cqlsh ", &[Flag("-p")]),
    ("cypher-shell ", &[Flag("-p")]),
    ("redis-cli ", &[Flag("-a --pass"), After("auth")]),
    ("valkey-cli ", &[Flag("-a --pass"), After("auth")]),
    ("sqlcmd ", &[Flag("-P")]),
    ("mosquitto_", &[Flag("-P")]),
    ("ipmitool ", &[Flag("-P")]),
    ("ldap", &[Flag("-w")]),
    ("security add-", &[Flag("-w")]),
    ("security import ", &[Flag("-P")]),
    ("keychain -p", &[Flag("-p")]),
    ("zip -", &[Flag("-P")]),
    ("unzip -", &[Flag("-P")]),
    ("7z a ", &[Attached("-p")]),
    ("7z x ", &[Attached("-p")]),
    ("ssh-keygen ", &[Flag("-N"), Flag("-P")]),
    ("openssl ", &[Flag("-k -K -hmac"), OpensslSource]),
    ("curl ", &[UserAndPassword("-u --user -U --proxy-user", ':'), Cookies]),
    ("http -a", &[UserAndPassword("-a", ':')]),
    ("lftp ", &[UserAndPassword("-u", ',')]),
    ("smbclient ", &[UserAndPassword("-U", '%')]),
    ("sqlplus ", &[OracleLogin]),
    ("expdp ", &[OracleLogin]),
    ("impdp ", &[OracleLogin]),
    ("htpasswd -", &[AnyOperand]),
    ("add_user ", &[LastOperand(2)]),
    ("change_password ", &[LastOperand(2)]),
    ("wpa_passphrase ", &[LastOperand(2)]),
    ("mc alias set ", &[LastOperand(6)]),
    ("net user ", &[AnyOperand]),
    ("nmcli ", &[After("password")]),
    ("convertto-securestring ", &[Flag("-String"), AnyOperand]),
    ("secret set ", &[Stored]),
    ("secrets set ", &[Stored]),
    ("secrets:set ", &[Stored]),
    ("config:set ", &[Stored]),
    ("create secret ", &[Stored]),
    ("secretsmanager ", &[Stored]),
    ("put-parameter ", &[Stored]),
    ("kv put ", &[Stored]),
    ("echo ", &[Piped]),
    ("printf ", &[Piped]),
    ("<<< ", &[HereString]),
    ("<<<'", &[HereString]),
    ("<<<\"", &[HereString]),
    ("send \"", &[AnyOperand]),
    // Any program that takes a user this way is likely to take the password so too.
    (" -u ", &[BesideUser]),
];

static STARTS: LazyLock<AhoCorasick> = LazyLock::new(|| scan::searcher(PROGRAMS.iter().map(|(start, _)| start)));

pub fn find<'a>(scan: &Scan<'a>, secrets: &mut Vec<&'a str>) {
    /// A line that is full of programs' names would otherwise be parsed again from each of them.
    const MAX_NESTED_COMMANDS: usize = 8;
    let mut parsed_to = 0;
    let mut nested = 0;
    for found in STARTS.find_iter(&scan.lower) {
        nested = if found.start() < parsed_to { nested + 1 } else { 0 };
        let (start, places) = PROGRAMS[found.pattern().as_usize()];
        let is_inside_word = start.starts_with(char::is_alphanumeric) && !scan::starts_word(scan.text, found.start());
        if nested > MAX_NESTED_COMMANDS || is_inside_word {
            continue;
        }
        let command = Command::parse(&scan.text[found.start()..]);
        parsed_to = parsed_to.max(range_of(scan.text, command.rest).start);
        let before = scan::last_line(scan::before(scan.text, found.start(), 200));
        for place in places {
            let values = place.values(&command, before);
            secrets.extend(values.into_iter().filter(|value| !is_placeholder(value) && !is_port_mapping(value)));
        }
    }
}

impl Place {
    /// `before` is what precedes the command on its line.
    fn values<'a>(self, command: &Command<'a>, before: &str) -> Vec<&'a str> {
        let words = || command.words.iter().skip(1).copied();
        let first_value = |flags: &'static str| flags.split(' ').find_map(|flag| command.values_of(flag).next());
        let value = match self {
            Flag(flags) => first_value(flags),
            Attached(flag) => words().find_map(|word| word.strip_prefix(flag)).map(unquote),
            UserAndPassword(flags, separator) => first_value(flags).and_then(|pair| password_of(pair, separator)),
            OracleLogin => command.operands().find_map(|word| {
                let (_, password) = word.split_once('/').filter(|(user, _)| !user.is_empty())?;
                Some(unquote(password.rsplit_once('@').map_or(password, |(password, _)| password)))
            }),
            LastOperand(count) => command.operands().skip(count - 1).last(),
            AnyOperand => command
                .operands()
                .map(|word| word.trim_end_matches("\\r"))
                .filter(|word| is_password_among_code(word))
                .last(),
            After(marker) => words().skip_while(|word| !word.eq_ignore_ascii_case(marker)).nth(1),
            BesideUser => first_value("-p").filter(|value| is_password_among_code(value)),
            Cookies => first_value("-b --cookie").and_then(headers::cookies),
            OpensslSource => return words().filter_map(|word| word.strip_prefix("pass:")).map(unquote).collect(),
            Stored => return stored_values(command),
            Piped => return piped_values(command),
            HereString => {
                let attached = command.words.first().map(|word| unquote(&word[3..])).filter(|word| !word.is_empty());
                attached.or_else(|| words().next()).filter(|text| is_single_value(text) && takes_secret(before))
            }
        };
        Vec::from_iter(value)
    }
}

/// Some services take the key as the user, with no password or a dummy.
fn password_of(pair: &str, separator: char) -> Option<&str> {
    let (user, password) = pair.split_once(separator)?;
    let is_key = password.len() <= 1 || (looks_random(user) && !is_password_among_code(password));
    Some(if is_key { user } else { unquote(password) })
}

fn stored_values<'a>(command: &Command<'a>) -> Vec<&'a str> {
    const VALUE_FLAGS: [&str; 5] = ["--value", "--body", "-b", "--secret-string", "--docker-password"];
    let is_whole = |value: &&str| !value.starts_with('{') && !value.starts_with("file://");
    let mut values: Vec<&str> = VALUE_FLAGS.iter().flat_map(|flag| command.values_of(flag)).filter(is_whole).collect();
    // The settings beside a secret, such as the user's name, are often stored with it.
    let pairs = command.values_of("--from-literal").chain(command.operands());
    let paired = pairs.filter_map(|pair| Some(unquote(pair.split_once('=')?.1)));
    values.extend(paired.filter(|value| is_password_among_code(value)));
    if let [_, "set", _, value] = command.words[..]
        && is_password_among_code(value)
    {
        values.push(value);
    }
    values
}

fn piped_values<'a>(command: &Command<'a>) -> Vec<&'a str> {
    let target =
        command.words.iter().skip_while(|word| !word.starts_with('>')).map(|word| word.trim_start_matches('>'));
    let goes_to_secret_file = target.take(2).any(sources::is_secret_file);
    let mut later = std::iter::successors(command.next_in_pipeline(), Command::next_in_pipeline).take(3);
    let taker = later.find(|next| !is_filter(next) && takes_secret(&next.words.join(" ")));
    if taker.is_none() && !goes_to_secret_file {
        return Vec::new();
    }
    let is_user_list = taker.is_some_and(|taker| taker.has_word("chpasswd"));
    let Some(text) = command.operands().last() else { return Vec::new() };
    let text = text.trim_end_matches("\\n");
    if is_user_list {
        return Vec::from_iter(password_of(text, ':'));
    }
    let is_secret = is_single_value(text) && (!goes_to_secret_file || is_password_among_code(text));
    Vec::from_iter(is_secret.then_some(text))
}

/// Unlike a path, an answer such as `yes`, or a document, which has names of its own that tell its secrets.
fn is_single_value(text: &str) -> bool {
    let is_structured = text.trim_end_matches('=').contains(['=', '{', ' ', '\n']) || text.contains("\\n");
    text.len() > 3 && !is_structured && !is_location(text) && !is_file_name(text)
}

/// These search or edit their input, so a secret's name among their arguments is only a pattern.
fn is_filter(command: &Command) -> bool {
    command.words.first().is_some_and(|program| matches!(*program, "grep" | "rg" | "sed" | "awk" | "jq" | "cut" | "tr"))
}

/// Whether a command reads a secret from its standard input.
fn takes_secret(command: &str) -> bool {
    let is_sign = |word: &str| {
        matches!(word, "login" | "kinit" | "secrets" | "--password-stdin" | "--passphrase-fd")
            || names::is_certain(word)
    };
    names_in(command).any(is_sign) || ["sudo -S", "env add ", "pass insert"].iter().any(|words| command.contains(words))
}

/// As in `docker run --name mongo -p 27017:27017`.
fn is_port_mapping(value: &str) -> bool {
    value.contains(':') && value.bytes().all(|byte| byte.is_ascii_digit() || b":.".contains(&byte))
}
