//! The command line.

use std::ffi::OsString;

use clap::builder::PossibleValuesParser;
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};

use crate::agents;
use crate::search::FILTER_KEYS;
use crate::ui::scope::Scope;

fn query_help() -> String {
    let mut help = "\
Queries:
  refresh token        both words, in any order; the last may be the start of a word
  \"refresh token\"      a phrase
  -redis               without this word
Filters:"
        .to_owned();
    for key in FILTER_KEYS {
        help += &format!("\n  {:<20} {}", key.usage(), key.help.to_lowercase());
    }
    help
}

/// Find, read and resume the sessions of all your coding agents.
///
/// With no command it opens the browser, or without a terminal, lists sessions.
#[derive(Default, Parser)]
#[command(name = "everywhere", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// Start the browser with this query
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    pub query: Option<String>,
    /// Use a made-up history, and touch nothing of yours
    #[arg(long, global = true)]
    pub demo: bool,
    /// Take secrets out of what is printed, and leave out excluded sessions; inside an agent this is always on
    #[arg(long, global = true)]
    pub redact: bool,
    /// Read a Claude Code hook's payload on stdin, and save its session in the background
    #[arg(long)]
    hook: bool,
    #[command(flatten)]
    pub scope: Scope,
    #[command(flatten)]
    pub page: ListOptions,
}

impl Arguments {
    /// Parses the command line, and exits if it is wrong.
    pub fn read(words: Vec<OsString>) -> Self {
        // Building clap's description of every command would take a tenth of the time until the browser's first rows.
        if words.len() == 1 {
            return Self::default();
        }
        let mut program = Self::command();
        let matches = program.try_get_matches_from_mut(protect_exclusions(words)).unwrap_or_else(|error| error.exit());
        // Only global flags may come before a command. Clap's `args_conflicts_with_subcommands` would refuse those too.
        let is_given = |flag: &&Arg| matches.value_source(flag.get_id().as_str()) == Some(ValueSource::CommandLine);
        let given = program.get_arguments().filter(|flag| !flag.is_global_set()).find(is_given);
        if let Some(flag) = given.and_then(|flag| flag.get_long())
            && let Some(command) = matches.subcommand_name()
        {
            let message = format!("'--{flag}' cannot come before '{command}'; put a command's flags after it");
            program.error(ErrorKind::ArgumentConflict, message).exit();
        }
        Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// List, search and show sessions
    #[command(subcommand)]
    Session(SessionCommand),
    /// Reopen a session in its agent, or continue it in another
    Resume(super::resume::ResumeArguments),
    /// Print the latest content of a file that any session knew, or an earlier version
    Recover(super::recover::RecoverArguments),
    /// Show which session wrote each line of a file, and why
    Blame(super::blame::BlameArguments),
    /// Summarize a session into the memory repo, or with --since, every session since then
    Save(super::save::SaveArguments),
    /// Fetch, merge and push the memory repo
    Sync(super::sync::SyncArguments),
    /// Print a short digest of what was done before, from summaries, transcripts and your notes
    #[command(after_help = query_help(), mut_arg("limit", |limit| limit.help("How many sessions; 0 is all [default: 5]")))]
    Recall {
        /// Words, phrases and filters, or a question
        #[arg(required = true)]
        query: Vec<String>,
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        page: ListOptions,
    },
    /// Print your notes, this project's latest headlines and decisions, and the list of projects
    Context {
        #[arg(long, value_name = "PATH", default_value = ".")]
        project: String,
    },
    /// Archive and save sessions automatically from now on, and give agents recall
    Setup {
        /// The private git remote that the memory repo syncs with
        #[arg(long, value_name = "URL")]
        remote: Option<String>,
        /// Let each session's redacted conversation travel with its summary; `share_conversations = false` in the config file stops that
        #[arg(long)]
        share_conversations: bool,
        #[command(flatten)]
        choices: super::setup::Choices,
    },
    /// Remove a session from the index, the archive and the memory repo, and capture it no more
    Forget(super::forget::ForgetArguments),
    /// Remove what setup added, and keep your data
    Uninstall(super::setup::Choices),
    /// Archive, save the sessions that are due, and sync; the timer runs this
    Sweep {
        /// Only what hooks have asked for
        #[arg(long, hide = true)]
        jobs: bool,
    },
    /// Print what was done and what is unfinished, by project, as Markdown for a stand-up
    Digest(super::digest::DigestArguments),
    /// Find what you typed to any agent, and print or copy it
    Prompts(super::prompts::PromptsArguments),
    /// Add up sessions, prompts, tokens and cost at API list prices
    Stats(super::stats::StatsArguments),
    /// Show how folders are grouped into projects, and correct that
    #[command(subcommand)]
    Project(super::project::ProjectCommand),
    /// Send sessions to ctxt
    #[command(subcommand)]
    Ctxt(super::ctxt::CtxtCommand),
    /// Bring the index up to date, which every other command also does
    Index(super::index::IndexArguments),
    /// Embed new sessions for search by meaning; searches and the browser start this in the background
    #[command(hide = true)]
    Embed,
    /// Check each agent: whether it is installed, where its sessions are, and what could not be read
    Doctor {
        /// Only this agent
        #[arg(long, value_name = "AGENT", value_parser = agent_names(), ignore_case = true)]
        cli: Option<String>,
        #[command(flatten)]
        output: Output,
    },
    /// Let a model recall, list, search and read sessions, as an MCP server on stdio
    Mcp,
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, in roff
    Man,
}

impl Command {
    /// Whether the command writes nothing but the cache, and starts no agent.
    pub fn only_reads(&self) -> bool {
        match self {
            Self::Session(command) => !matches!(command, SessionCommand::Resume(_) | SessionCommand::Annotate(_)),
            Self::Index(index) => !index.semantic && !index.no_semantic,
            Self::Project(command) => matches!(command, super::project::ProjectCommand::List { .. }),
            Self::Recover(recover) => recover.to.is_none(),
            Self::Recall { .. }
            | Self::Blame(_)
            | Self::Context { .. }
            | Self::Digest(_)
            | Self::Prompts(_)
            | Self::Stats(_)
            | Self::Embed
            | Self::Doctor { .. }
            | Self::Mcp
            | Self::Completions { .. }
            | Self::Man => true,
            Self::Resume(_)
            | Self::Save(_)
            | Self::Sync(_)
            | Self::Setup { .. }
            | Self::Forget(_)
            | Self::Uninstall(_)
            | Self::Sweep { .. }
            | Self::Ctxt(_) => false,
        }
    }
}

#[derive(Subcommand)]
pub enum SessionCommand {
    /// List sessions, pinned ones first and then the latest
    List {
        /// Include hidden sessions, headless runs, and sub-agents whose parent is not here
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        page: ListOptions,
    },
    /// Search prompts, replies, tool inputs and tool outputs
    #[command(after_help = query_help())]
    Search {
        /// Words, phrases and filters
        #[arg(required = true)]
        query: Vec<String>,
        /// Say why each result ranks where it does
        #[arg(long)]
        explain: bool,
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        page: ListOptions,
    },
    /// Print a session with its turns
    Show(super::show::ShowArguments),
    /// Show the net change of each file over a session and its sub-agents; in a pipe, as a patch
    Diff(super::diff::DiffArguments),
    /// List the sessions that changed or read a file or folder, writers first
    Files(super::files::FilesArguments),
    /// List the latest tool calls, under the same names for every agent
    Tools(super::tool_calls::ToolsArguments),
    /// List the latest uses of skills and custom slash commands
    Skills(super::tool_calls::SkillsArguments),
    #[command(flatten)]
    Annotate(super::annotate::AnnotateCommand),
    /// The same as `everywhere resume`
    Resume(super::resume::ResumeArguments),
    /// Print the tree of hand-offs, forks and sub-agents that a session is in
    Lineage {
        /// The id of any member, or the start of it
        id: String,
        #[command(flatten)]
        output: Output,
    },
}

#[derive(Default, Args)]
pub struct ListOptions {
    /// How many to print; 0 is all [default: 20]
    #[arg(long, short = 'n', value_name = "N")]
    pub limit: Option<usize>,
    #[command(flatten)]
    pub output: Output,
}

#[derive(Default, Args)]
pub struct Output {
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub format: Format,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Format {
    #[default]
    Table,
    Json,
    Yaml,
}

pub fn agent_names() -> PossibleValuesParser {
    PossibleValuesParser::new(agents::ALL.iter().map(|agent| agent.profile().name))
}

/// In `session search` and `recall`, `-word` is part of the query. A space in front keeps it from being taken for a flag.
fn protect_exclusions(mut words: Vec<OsString>) -> Vec<OsString> {
    let command: Vec<_> = words
        .iter()
        .skip(1)
        .filter(|word| *word != "--demo" && *word != "--redact")
        .take(2)
        .map(|word| word.to_str())
        .collect();
    if !matches!(command[..], [Some("recall"), ..] | [Some("session"), Some("search")]) {
        return words;
    }
    for word in &mut words[1..] {
        let Some(rest) = word.to_str().and_then(|word| word.strip_prefix('-')) else { continue };
        let is_limit = rest.strip_prefix('n').is_some_and(|count| count.bytes().all(|byte| byte.is_ascii_digit()));
        let is_long_flag = rest.strip_prefix('-').is_some_and(|name| {
            name.split('=').next().is_some_and(|name| !name.starts_with('-') && !name.contains(char::is_whitespace))
        });
        if !is_long_flag && !is_limit && rest != "h" {
            *word = format!(" -{rest}").into();
        }
    }
    words
}
