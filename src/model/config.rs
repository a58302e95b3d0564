//! The config file. Flags override `EVERYWHERE_*` variables, which override the file.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use crate::model::pricing::Prices;
use crate::model::session::text;
use crate::platform::environment::Environment;
use crate::platform::files;
use crate::platform::limits;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// How many sessions a command prints.
    pub limit: usize,
    /// The most tokens of history that a hand-off carries. The default is half of the target's context window.
    #[serde(deserialize_with = "enough_tokens")]
    pub handoff_tokens: Option<usize>,
    pub resume: Resume,
    pub memory_repo: Option<PathBuf>,
    /// This machine's name in the records, in place of its host name.
    pub machine: Option<String>,
    /// `auto`, `offline`, an agent's name or a command.
    pub summarizer: String,
    /// The most characters that a summarizer is given.
    pub summarizer_input: usize,
    /// How many seconds a summarizer may take.
    pub summarizer_timeout: u64,
    /// The model that summarizes, by agent.
    pub models: BTreeMap<String, String>,
    pub capture: Capture,
    /// Whether copies of sessions are kept after `setup`.
    pub archive: bool,
    /// Whether a record includes its conversation. If this is unset, the answer that was given to `setup` applies.
    pub share_conversations: Option<bool>,
    /// Folders whose sessions are never saved, nor given to an agent.
    pub exclude: Vec<PathBuf>,
    /// The model for search by meaning: a Hugging Face repository, or a folder.
    pub semantic_model: Option<String>,
    pub prices: Prices,
    pub theme: Theme,
    /// Whether the browser takes the mouse from the terminal.
    pub mouse: bool,
    /// Whether the browser rings the terminal when a session starts waiting.
    pub notify: bool,
    /// Other home folders, in which every agent's usual store is looked for.
    pub homes: Vec<Spanned<PathBuf>>,
    /// Further stores, by agent.
    pub stores: BTreeMap<Spanned<String>, Vec<Spanned<PathBuf>>>,
    /// The agents whose sessions are fetched from their maker's server, through the agent's own program.
    pub fetch: Vec<Spanned<String>>,
    /// How long one fetch may take.
    pub fetch_seconds: u16,
    /// The browser's keys, by action.
    pub keys: BTreeMap<Spanned<String>, Vec<Spanned<String>>>,
    #[serde(skip)]
    path: PathBuf,
    #[serde(skip)]
    text: String,
}

/// How agents are started.
#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Resume {
    /// The arguments that each agent is given by default.
    pub args: BTreeMap<Spanned<String>, Vec<String>>,
}

/// When sessions are saved automatically, and how many model calls that may take.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Capture {
    /// The interval of the timer.
    pub sweep_minutes: u16,
    /// The least time between two snapshots of a session that is still going on.
    pub snapshot_minutes: u16,
    /// A session counts as ended after this long without a turn.
    pub idle_minutes: u16,
    /// How long a summarizer is left alone after an error that would recur, such as a rate limit.
    pub pause_minutes: u16,
    /// A sweep looks only at sessions that were active within this many days.
    pub days: u16,
    /// A session with fewer prompts is not saved.
    pub min_prompts: usize,
    /// Whether sessions that were run by scripts are saved.
    pub headless: bool,
    /// The most model calls in one day.
    pub daily_calls: usize,
}

impl Default for Capture {
    fn default() -> Self {
        Self {
            sweep_minutes: 5,
            snapshot_minutes: 10,
            idle_minutes: 10,
            pause_minutes: 60,
            days: 7,
            min_prompts: 3,
            headless: false,
            daily_calls: 100,
        }
    }
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Theme {
    #[default]
    Auto,
    Dark,
    Light,
}

impl TryFrom<String> for Theme {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        match name.trim().to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "dark" => Ok(Self::Dark),
            "light" => Ok(Self::Light),
            _ => Err(format!("there is no theme named {name:?}; the themes are auto, dark and light")),
        }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            limit: 20,
            handoff_tokens: None,
            resume: Resume::default(),
            memory_repo: None,
            machine: None,
            summarizer: "auto".to_owned(),
            summarizer_input: 60_000,
            summarizer_timeout: 150,
            models: BTreeMap::new(),
            capture: Capture::default(),
            archive: true,
            share_conversations: None,
            exclude: Vec::new(),
            semantic_model: None,
            prices: Prices::default(),
            theme: Theme::Auto,
            mouse: true,
            notify: false,
            homes: Vec::new(),
            stores: BTreeMap::new(),
            fetch: Vec::new(),
            fetch_seconds: 10,
            keys: BTreeMap::new(),
            path: PathBuf::new(),
            text: String::new(),
        }
    }
}

impl Config {
    pub fn load(environment: &Environment) -> Result<Self> {
        let path = environment.config_file();
        let mut config = match limits::read_to_string(&path, limits::SETTINGS) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Self::default(),
            text => Self::parse(text.with_context(|| format!("cannot read {}", path.display()))?, path)?,
        };
        let variable = |name| environment.variable(name).map(|value| value.to_string_lossy().into_owned());
        if let Some(limit) = variable("EVERYWHERE_LIMIT") {
            config.limit = limit.parse().with_context(|| format!("EVERYWHERE_LIMIT is {limit:?}, not a number"))?;
        }
        if let Some(theme) = variable("EVERYWHERE_THEME") {
            config.theme = theme.try_into().map_err(|cause| anyhow!("EVERYWHERE_THEME: {cause}"))?;
        }
        config.summarizer = variable("EVERYWHERE_SUMMARIZER").unwrap_or(config.summarizer);
        config.machine = variable("EVERYWHERE_MACHINE").or(config.machine);
        Ok(config)
    }

    /// Loads every setting that can be understood from a file that has an error. Only archiving may use the result: the
    /// error may be a mistyped `exclude`, so nothing may leave the machine. `archive` is off if the user may have meant
    /// that.
    pub fn salvage(environment: &Environment) -> Result<Self> {
        let path = environment.config_file();
        match limits::read(&path, limits::SETTINGS) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(Self::default()),
            bytes => {
                let bytes = bytes.with_context(|| format!("cannot read {}", path.display()))?;
                Self::parse_leniently(files::decode(&bytes), path)
            }
        }
    }

    fn parse_leniently(text: String, path: PathBuf) -> Result<Self> {
        let from_table = |table| Self::deserialize(Deserializer::from(Spanned::new(0..0, table)));
        let (table, _errors) = DeTable::parse_recoverable(&text);
        let entries = with_lowercase_keys(table.into_inner()).into_iter();
        let valid = entries.filter(|entry| from_table(DeTable::from_iter([entry.clone()])).is_ok()).collect();
        let settings = from_table(valid)?;
        // A zero byte means that the file is damaged or in UTF-16, where no line could be recognized.
        let archive = settings.archive && !text.contains('\0') && !text.lines().any(may_turn_archive_off);
        Ok(Self { archive, path, text, ..settings })
    }

    fn parse(text: String, path: PathBuf) -> Result<Self> {
        let file = Self { path, text, ..Self::default() };
        let settings = DeTable::parse(&file.text).and_then(|table| {
            let table = Spanned::new(table.span(), with_lowercase_keys(table.into_inner()));
            Self::deserialize(Deserializer::from(table))
        });
        let settings = settings.map_err(|error| file.error_at(error.span().unwrap_or_default(), error.message()))?;
        Ok(Self { path: file.path, text: file.text, ..settings })
    }

    /// Returns an error that names the file, and the line and the key that `span` is in.
    pub fn error_at(&self, span: Range<usize>, cause: &str) -> anyhow::Error {
        let before = &self.text[..self.text.floor_char_boundary(span.start)];
        let number = before.matches('\n').count() + 1;
        let lines: Vec<&str> = self.text.lines().take(number).map(str::trim).collect();
        // In a list that spans lines, the key is further up.
        let start = lines.iter().rposition(|line| line.contains('=') || line.starts_with('[')).unwrap_or_default();
        let key = lines.get(start).map_or("", |line| line.split('=').next().unwrap_or(line).trim());
        anyhow!("{}, line {number}, at `{}`: {}", self.path.display(), text::one_line(key, 80), cause.trim_end())
    }
}

/// Whether a line sets `archive`, or a key that is spelled much like it, to anything but `true`.
fn may_turn_archive_off(line: &str) -> bool {
    const MAX_TYPOS: usize = 2;
    let setting = line.split('#').next().unwrap_or(line).to_lowercase();
    let Some((key, value)) = setting.split_once(['=', ':']).or_else(|| setting.trim().split_once(' ')) else {
        return false;
    };
    let is_related =
        |word: &str| word.starts_with("archiv") || strsim::damerau_levenshtein(word, "archive") <= MAX_TYPOS;
    // A line with a slash before the separator is a path in a multi-line list, not a key.
    !key.contains('/') && key.split(|letter: char| !letter.is_alphanumeric()).any(is_related) && value.trim() != "true"
}

fn enough_tokens<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    match usize::deserialize(deserializer)? {
        ..1000 => Err(serde::de::Error::custom("a hand-off needs at least 1000 tokens")),
        tokens => Ok(Some(tokens)),
    }
}

fn with_lowercase_keys(table: DeTable) -> DeTable {
    let entries = table.into_iter().map(|(key, value)| {
        let span = value.span();
        let value = match value.into_inner() {
            DeValue::Table(inner) => DeValue::Table(with_lowercase_keys(inner)),
            other => other,
        };
        (Spanned::new(key.span(), key.get_ref().to_lowercase().into()), Spanned::new(span, value))
    });
    entries.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Config> {
        Config::parse(text.to_owned(), "config.toml".into())
    }

    #[test]
    fn a_file_saved_on_windows_reads_like_a_clean_one() {
        let config = parse("\u{feff}Limit = 5\r\n\r\ntheme = \"Light\"\r\n[Stores]\r\nClaude = [\"~/x\"]\r\n").unwrap();
        assert_eq!((config.limit, config.theme), (5, Theme::Light));
        assert_eq!(config.stores["claude"][0].get_ref(), &PathBuf::from("~/x"));
    }

    #[test]
    fn a_broken_file_turns_the_archive_off_only_if_it_may_have_meant_to() {
        for (text, expected) in [
            ("exlude = [\"~/archive\"]", true),
            ("limit = \n# archive = false\narchive = true", true),
            ("limti = 3\narchive = false", false),
            ("homes = [\"/a\",\nArchive = false", false),
            ("achrive = false", false),
            ("capture.archive = false", false),
            ("archive = \"no\"", false),
            ("[capture]\narchiving = false", false),
        ] {
            assert_eq!(
                Config::parse_leniently(text.to_owned(), "config.toml".into()).unwrap().archive,
                expected,
                "{text}"
            );
        }
    }

    #[test]
    fn an_error_names_the_file_the_line_and_the_key() {
        for (text, expected) in [
            ("\nlimit = \"ten\"", "config.toml, line 2, at `limit`: invalid type"),
            ("limti = 3", "config.toml, line 1, at `limti`: unknown field"),
            ("homes = [\n  \"/a\",\n  7,\n]", "config.toml, line 3, at `homes`: invalid type"),
            ("mouse = true\ntheme = dark", "config.toml, line 2, at `theme`: "),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.starts_with(expected), "{message}");
        }
    }
}
