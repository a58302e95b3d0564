//! What a command, a file's name or a tool's name says about the output that comes from it.

use super::names::{self, Kind, Name, names_in};
use super::scan::{self, Keywords, NAME_WORDS, Scan};
use super::shell::Command;
use super::values::is_file_name;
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

/// These pass on their input, or a part of it.
static FILTERS: WordList = WordList::new("base64 tr head tail cut jq yq grep awk sed xxd fold tee");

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
                // `jq .token` picks a secret from any output, while `wc` and `docker login` print something else.
                of_pipeline = of_pipeline.max(Self::of_words(&next.words));
                if !next.words.first().is_some_and(|program| FILTERS.contains(program)) {
                    of_pipeline = of_pipeline.min(Self::HoldsSecrets);
                }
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
        let scan = Scan::new(command);
        // This is quick, and spares most commands the examination of each word.
        let may_name_secret = NAME_WORDS.find(&scan).next().is_some()
            || [".env", "vars", "cookies"].iter().any(|part| command.contains(part));
        if is_printer(&scan, words) || (may_name_secret && reads_secret(words)) {
            let is_captured = command.contains("=$(") || words.iter().any(|word| word.starts_with('>'));
            return if is_captured { Self::HoldsSecrets } else { Self::PrintsSecret };
        }
        let lists_settings = matches!(words, ["env" | "printenv"] | [_, "config" | "variables", ..]);
        if !may_name_secret && !lists_settings {
            return Self::Ordinary;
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

fn is_printer(command: &Scan, words: &[&str]) -> bool {
    let mut parts = PRINTERS.find(command);
    let has_part =
        parts.any(|(part, range)| part.starts_with(['-', '/']) || scan::starts_word(command.text, range.start));
    has_part || matches!(words, ["pass", _])
}

/// Whether a command prints a variable, a field or a file that has a secret's name.
fn reads_secret(words: &[&str]) -> bool {
    let [program, arguments @ ..] = words else { return false };
    if matches!(*program, "echo" | "printf") {
        // The rest of what is echoed is a heading.
        let mut variables = arguments.iter().filter_map(|word| word.strip_prefix('$'));
        return variables.any(|name| is_secret_name(name.trim_matches(['{', '}'])));
    }
    // The reader may follow a wrapper such as `docker exec app`.
    let is_reader = words.iter().take(4).flat_map(|word| word.split(['.', '('])).any(|word| READERS.contains(word));
    let names_secret = |word: &&str| {
        let is_name = !word.contains([' ', '/']) && !is_file_name(word.trim_start_matches('.'));
        is_secret_file(word) || (is_name && is_secret_name(word)) || (*program == "jq" && names::is_certain(word))
    };
    is_reader && arguments.iter().any(names_secret)
}

fn is_secret_name(name: &str) -> bool {
    Name::parse(name).is_some_and(|name| name.kind != Kind::Maybe || names::is_uppercase(name.text))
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
