//! Secrets in a tool's output that only the command, the file's name or the tool's name gives away.

use super::names::{self, Name, names_in};
use super::quotes;
use super::randomness::looks_random;
use super::scan::{self, Keywords, NAME_WORDS, Scan, without_line_number};
use super::shell::Command;
use super::tokens::Candidate;
use super::values::{is_commit_or_uuid, is_file_name, is_hex, is_location, is_password_among_code, is_placeholder};
use super::word_list::WordList;

/// Parts of commands that generate a secret, or that print one from a store.
static PRINTERS: Keywords = Keywords::new(&[
    "openssl rand",
    "pwgen",
    "mkpasswd",
    "diceware",
    "/dev/urandom",
    "/dev/random",
    "secrets.token_",
    "token_urlsafe",
    "token_hex",
    "os.urandom",
    "randombytes(",
    "securerandom.",
    "generate_key",
    "get_random_secret_key",
    "key:generate",
    "gen.secret",
    "rails secret",
    "genkey",
    "genpsk",
    "auth token",
    "auth:token",
    "create token",
    "token create",
    "print-access-token",
    "print-identity-token",
    "get-access-token",
    "get-login-password",
    "get-authorization-token",
    "generate-db-auth-token",
    "get-secret-value",
    "--with-decryption",
    "versions access",
    "secret show",
    "keys list",
    "get secret",
    "secrets get",
    "secret get",
    "doppler secrets",
    "vault kv get",
    "vault read",
    "vault operator init",
    "vault print",
    "op read",
    "op item get",
    "bw get",
    "bw generate",
    "bw unlock",
    "lpass show",
    "pass show",
    "pass generate",
    "gopass",
    "secret-tool lookup",
    "keyring get",
    "-generic-password",
    "-internet-password",
    "credential fill",
    "sops -d",
    "sops decrypt",
    "sops --decrypt",
]);
/// These print a variable, a field or a file, which is a secret if its name says so.
static READERS: WordList = WordList::new(
    "echo printf printenv cat head tail less bat jq yq get config:get output getenv environ env console print type",
);

/// How much a call says about its output.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Ordinary,
    /// The call has a word for a secret in it, or lists settings.
    MentionsSecret,
    /// It reads a file or a store that holds secrets, among other values.
    HoldsSecrets,
    /// All that it prints may be one secret, even a plain word.
    PrintsSecret,
}

impl Source {
    pub fn of_command(line: &str) -> Self {
        /// A longer command is a script or writes a file.
        const MAX_COMMAND_BYTES: usize = 2048;
        let line = scan::after(line, 0, MAX_COMMAND_BYTES);
        let mut source = Self::Ordinary;
        let mut rest = line.trim_start();
        while !rest.is_empty() {
            let mut command = Command::parse(rest);
            let mut of_pipeline = Self::of_words(&command.words);
            while let Some(next) = command.next_in_pipeline() {
                // `jq .token` picks a secret from any output, and `wc` or `docker login` prints something else.
                let program = next.words.first().copied().unwrap_or_default();
                let is_filter =
                    ["base64", "tr", "head", "tail", "cut", "jq", "yq", "grep", "awk", "sed", "xxd", "fold", "tee"]
                        .contains(&program);
                let own = Self::of_words(&next.words);
                of_pipeline = if is_filter {
                    of_pipeline.max(own)
                } else {
                    of_pipeline.min(Self::HoldsSecrets).max(own.min(Self::HoldsSecrets))
                };
                command = next;
            }
            // What an earlier command of the line printed is mixed with the output of later ones.
            source = source.min(Self::HoldsSecrets).max(of_pipeline);
            rest = command.rest.trim_start_matches(['|', ';', '&', '`', ')', '\\', ' ', '\t', '\r', '\n']);
        }
        source
    }

    fn of_words(words: &[&str]) -> Self {
        let command = &words.join(" ");
        let program = words.first().copied().unwrap_or_default();
        if matches!(program, "git" | "grep" | "rg" | "ls" | "find")
            && !command.contains("credential")
            && !command.contains(".env")
        {
            return Self::Ordinary;
        }
        let is_captured = command.contains("=$(") || words.iter().any(|word| word.starts_with('>'));
        let scan = Scan::new(command);
        let is_printer = PRINTERS
            .find(&scan)
            .any(|(part, range)| part.starts_with(['-', '/']) || scan::starts_word(command, range.start))
            || (program == "pass" && words.len() == 2);
        if is_printer {
            return if is_captured { Self::HoldsSecrets } else { Self::PrintsSecret };
        }
        let lists_settings = matches!(words, ["env" | "printenv"] | [_, "config" | "variables", ..]);
        // Most commands end here, before each of their words is examined.
        let may_name_secret = NAME_WORDS.find(&scan).next().is_some()
            || [".env", "vars", "cookies"].iter().any(|part| command.contains(part));
        if !may_name_secret && !lists_settings {
            return Self::Ordinary;
        }
        let is_reader = words.iter().take(4).flat_map(|word| word.split(['.', '('])).any(|word| READERS.contains(word));
        let is_echo = matches!(program, "echo" | "printf");
        let reads_secret = |word: &&str| {
            if is_echo {
                // The rest of what is echoed is a heading.
                return word.strip_prefix('$').is_some_and(|name| is_secret_name(name.trim_matches(['{', '}'])));
            }
            is_secret_file(word)
                || (!word.contains([' ', '/']) && !is_file_name(word.trim_start_matches('.')) && is_secret_name(word))
                || (program == "jq" && names::is_certain(word))
        };
        if is_reader && words.iter().skip(1).any(reads_secret) {
            return if is_captured { Self::HoldsSecrets } else { Self::PrintsSecret };
        }
        if lists_settings || words.iter().any(|word| is_secret_file(word)) {
            return Self::HoldsSecrets;
        }
        // `ssh` and `sh -c` take a whole command as one word.
        let inner = words.last().filter(|word| word.contains(' ') && (program == "ssh" || words.contains(&"-c")));
        if let Some(inner) = inner {
            return Self::of_words(&Command::parse(inner).words);
        }
        if names_in(command).any(names::has_secret_word) { Self::MentionsSecret } else { Self::Ordinary }
    }

    pub fn of_file(path: &str) -> Self {
        if is_secret_file(path) { Self::PrintsSecret } else { Self::Ordinary }
    }

    /// For a tool of an MCP server, such as `get_secret`.
    pub fn of_tool(name: &str) -> Self {
        if names::is_certain(name) { Self::HoldsSecrets } else { Self::Ordinary }
    }
}

fn is_secret_name(name: &str) -> bool {
    Name::parse(name).is_some_and(|name| name.kind != names::Kind::Maybe || names::is_uppercase(name.text))
        && name != "PWD"
        && name != "pwd"
}

/// Whether a file's name says that it holds secrets, unlike source code that deals with them.
pub fn is_secret_file(path: &str) -> bool {
    static DATA_EXTENSIONS: WordList =
        WordList::new("txt json yaml yml toml ini conf cfg csv properties key secret token");
    let name = path.rsplit('/').next().unwrap_or_default();
    if name.is_empty()
        || path.contains(' ')
        || [".example", ".sample", ".template"].iter().any(|end| name.ends_with(end))
    {
        return false;
    }
    if name.starts_with(".env") || [".env", ".key", ".tfvars", ".dev.vars"].iter().any(|end| name.ends_with(end)) {
        return true;
    }
    let (stem, has_data_extension) = match name.trim_start_matches('.').rsplit_once('.') {
        Some((stem, extension)) => (stem, DATA_EXTENSIONS.contains(extension)),
        // A bare word is likelier a subcommand than a file.
        None => (name.trim_start_matches('.'), path.contains(['/', '.'])),
    };
    has_data_extension
        && (names::is_certain(stem)
            || matches!(stem, "secrets" | "key" | "keys" | "creds" | "cookies")
            || path.contains("/run/secrets/"))
}

pub fn find<'a>(output: &'a str, source: Source, has_failed: bool, secrets: &mut Vec<&'a str>) {
    /// An ordinary command's output is looked at only if it is this short.
    const MAX_SHORT_BYTES: usize = 2048;
    if source < Source::HoldsSecrets && output.len() > MAX_SHORT_BYTES {
        return;
    }
    let whole = without_line_number(output.trim_end()).trim().trim_matches('"');
    let is_one_line = !whole.contains('\n');
    for candidate in Candidate::all(output) {
        let is_secret = match source {
            Source::Ordinary => candidate.value == whole && !is_hex(candidate.value),
            Source::MentionsSecret if is_hex(candidate.value) => candidate.value == whole && !candidate.may_be_id(),
            Source::MentionsSecret => candidate.is_alone(),
            Source::HoldsSecrets | Source::PrintsSecret => !candidate.may_be_id(),
        };
        if is_secret {
            secrets.push(candidate.value);
        }
    }
    if source != Source::PrintsSecret || has_failed {
        return;
    }
    if is_one_line && is_bare_value(whole) {
        secrets.push(whole);
        return;
    }
    // This is where the clouds' programs put a secret in their JSON.
    for field in ["\"value\":", "\"Value\":", "\"SecretString\":"] {
        let values = output.split(field).skip(1).filter_map(|rest| quotes::string(rest.trim_start()));
        secrets.extend(values.map(|(_, value)| value).filter(|value| is_bare_value(value) && !value.starts_with('{')));
    }
    for line in output.lines() {
        // The value may follow a key, in a table or in JSON.
        let line = without_line_number(line).trim().trim_end_matches(',');
        let (label, value) = line.rsplit_once([' ', '\t']).unwrap_or((&line[..0], line));
        let value = value.trim_matches('"');
        let label = names_in(label).next_back().unwrap_or_default();
        let is_listed = label.is_empty() && value.len() >= 8 && !value.contains(':');
        let is_field = label.eq_ignore_ascii_case("value") || looks_random(value);
        if (is_listed || is_field)
            && is_bare_value(value)
            && !names::is_plain(label)
            && is_password_among_code(value)
            && !is_commit_or_uuid(value)
        {
            secrets.push(value);
        }
    }
}

/// Unlike a message, or a setting whose own name tells what it is.
fn is_bare_value(line: &str) -> bool {
    let is_setting = line
        .trim_end_matches('=')
        .split_once('=')
        .is_some_and(|(name, _)| name.chars().all(names::is_name_character) && names::is_uppercase(name));
    line.len() >= 4
        && !line.contains(char::is_whitespace)
        && !line.starts_with("{\"")
        && !is_setting
        && !is_placeholder(line)
        && !is_location(line)
}
