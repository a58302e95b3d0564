//! The commands. Data goes to stdout, and everything else to stderr.
//!
//! [`main`] parses the command line into [`Arguments`], opens the `History`, and calls the module that is named after
//! the command. That module holds its flags, calls into `features`, and prints the result.
//!
//! Most commands get their sessions from `refresh`, which brings the index up to date and returns a `View`. The view
//! redacts secrets and hides excluded sessions if `audience` finds that an agent runs the program. `output` and `table`
//! print the result as JSON, YAML or a table, without any control characters from a transcript.

mod annotate;
mod args;
mod audience;
mod blame;
mod capture;
mod ctxt;
mod diff;
mod digest;
mod doctor;
mod files;
mod forget;
mod index;
mod lineage;
mod manual;
mod output;
mod project;
mod prompts;
mod recall;
mod recover;
mod refresh;
mod resume;
mod running;
mod save;
mod semantic;
mod sessions;
mod setup;
mod show;
mod stats;
mod sync;
mod table;
mod tool_calls;

use std::io::{self, ErrorKind, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::{self, ExitCode};
use std::sync::Arc;

use anyhow::{Result, ensure};

pub(super) use self::args::agent_names;
use self::args::{Arguments, Command, Format, SessionCommand};
use crate::agents::demo::Demo;
use crate::features::history::History;
use crate::index::LookupError;
use crate::model::redact;
use crate::platform::environment::Environment;
use crate::ui::tui::{self, Ending, Start};

const NO_SUCH_SESSION: u8 = 3;

/// A command needed one session, and none matched. The program then exits with [`NO_SUCH_SESSION`].
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct NoSession(String);

/// Runs the program with the arguments of this process.
pub fn main() -> ExitCode {
    let words: Vec<_> = std::env::args_os().collect();
    if capture::is_hook(&words) {
        capture::hook();
        return ExitCode::SUCCESS;
    }
    match run(Arguments::read(words)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            // An error may quote a transcript, a URL with a token, or what another program printed.
            output::tell(&redact::clean(&format!("error: {error:#}")));
            let unknown = error.is::<NoSession>() || matches!(error.downcast_ref(), Some(LookupError::Unknown(_)));
            if unknown { ExitCode::from(NO_SUCH_SESSION) } else { ExitCode::FAILURE }
        }
    }
}

fn run(arguments: Arguments) -> Result<()> {
    ensure!(!arguments.demo || arguments.command.as_ref().is_none_or(Command::only_reads), "the demo only reads");
    // These commands run before the config file is read, so they work even if it is broken.
    match &arguments.command {
        Some(Command::Completions { shell }) => return Ok(manual::completions(*shell)?),
        Some(Command::Man) => return Ok(manual::page()?),
        Some(Command::Sweep { jobs }) => {
            capture::sweep(*jobs);
            return Ok(());
        }
        Some(Command::Uninstall(choices)) => return setup::uninstall(&Environment::of_process()?, choices),
        _ => {}
    }
    let environment = Environment::of_process()?;
    let demo = arguments.demo.then(Demo::create).transpose()?;
    let is_for_model = arguments.redact || audience::agent_variable(&environment).is_some();
    let mut history = match &demo {
        Some(demo) => History::with_agents(demo.environment(&environment), Demo::agents())?,
        None => History::open(environment)?,
    };
    history.is_for_model = is_for_model;
    if demo.is_some() {
        crate::features::annotate::add_to_demo(&history)?;
    }
    let history = &Arc::new(history);
    let Some(command) = &arguments.command else { return browse(history, &arguments) };
    // This thread stays out of the pool for the MCP server, and for the commands that may open the browser.
    if !matches!(
        command,
        Command::Mcp | Command::Blame(_) | Command::Resume(_) | Command::Session(SessionCommand::Resume(_))
    ) {
        refresh::join_pool();
    }
    match command {
        Command::Session(SessionCommand::List { all, scope, page }) => sessions::list(history, scope, page, *all),
        Command::Session(SessionCommand::Search { query, explain, scope, page }) => {
            sessions::search(history, &query.join(" "), *explain, scope, page)
        }
        Command::Session(SessionCommand::Show(show)) => show::run(history, show),
        Command::Session(SessionCommand::Diff(arguments)) => diff::run(history, arguments),
        Command::Session(SessionCommand::Files(files)) => files::run(history, files),
        Command::Session(SessionCommand::Tools(tools)) => tool_calls::tools(history, tools),
        Command::Session(SessionCommand::Skills(skills)) => tool_calls::skills(history, skills),
        Command::Session(SessionCommand::Annotate(command)) => annotate::run(history, command),
        Command::Session(SessionCommand::Lineage { id, output }) => lineage::run(history, id, output.format),
        Command::Session(SessionCommand::Resume(resume)) | Command::Resume(resume) => resume::run(history, resume),
        Command::Recover(arguments) => recover::run(history, arguments),
        Command::Blame(arguments) => blame::run(history, arguments),
        Command::Save(save) => save::run(history, save),
        Command::Sync(arguments) => sync::run(history, arguments),
        Command::Recall { query, scope, page } => recall::recall(history, &query.join(" "), scope, page),
        Command::Context { project } => recall::context(history, project),
        Command::Setup { remote, share_conversations, choices } => {
            setup::setup(history, choices, remote.as_deref(), *share_conversations)
        }
        Command::Forget(forget) => forget::run(history, forget),
        Command::Digest(arguments) => digest::run(history, arguments),
        Command::Prompts(arguments) => prompts::run(history, arguments),
        Command::Stats(stats) => stats::run(history, stats),
        Command::Project(command) => project::run(history, command),
        Command::Ctxt(command) => ctxt::run(history, command),
        Command::Index(arguments) => index::run(history, arguments),
        Command::Embed => semantic::embed_unattended(history),
        Command::Doctor { cli, output } => doctor::run(history, cli.as_deref(), output.format),
        Command::Mcp => crate::ui::mcp::serve(Arc::clone(history)),
        // These have run above.
        Command::Completions { .. } | Command::Man | Command::Sweep { .. } | Command::Uninstall(_) => Ok(()),
    }
}

/// Opens the browser, or where nobody could use it, prints what it would list.
fn browse(history: &Arc<History>, Arguments { query, scope, page, demo, .. }: &Arguments) -> Result<()> {
    if history.is_for_model && is_interactive() {
        output::tell(&format!("The browser does not redact, so this is a list: {}.", audience::reason(history)));
    }
    if history.is_for_model || !is_interactive() || page.output.format != Format::Table {
        refresh::join_pool();
        return match query {
            Some(query) => sessions::search(history, query, false, scope, page),
            None => sessions::list(history, scope, page, false),
        };
    }
    let filter = scope.filter(history)?;
    let filter_label = scope.describe();
    let query = query.as_deref().unwrap_or_default();
    let start = Start { query, filter, filter_label, target: None, directory: None, demo: *demo };
    end_browsing(history, tui::browse(history, start)?)
}

/// Does what the user chose in the browser.
fn end_browsing(history: &Arc<History>, ending: Ending) -> Result<()> {
    match ending {
        Ending::Quit => Ok(()),
        Ending::Resume(chosen) => Err(resume::launch(resume::plan(history, &chosen)?, &chosen)),
        // The demo needs a new process, because this one still has a thread that reads the keyboard.
        Ending::Demo => Err(process::Command::new(std::env::current_exe()?).arg("--demo").exec().into()),
    }
}

fn is_interactive() -> bool {
    io::stdin().is_terminal()
        && io::stdout().is_terminal()
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}
