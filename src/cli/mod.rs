//! The commands. Data goes to stdout, and everything else to stderr.

mod args;
mod capture;
mod ctxt;
mod doctor;
mod files;
mod forget;
mod fresh;
mod lineage;
mod manual;
mod memory;
mod output;
mod resume;
mod save;
mod sessions;
mod setup;
mod show;
mod stats;
mod table;
mod uses;

use std::io::{self, ErrorKind, IsTerminal};
use std::os::unix::process::CommandExt;
use std::process::{self, ExitCode};
use std::sync::Arc;

use anyhow::Result;
use everywhere::agents::demo::Demo;
use everywhere::environment::Environment;
use everywhere::history::History;
use everywhere::index::LookupError;

use self::args::{Arguments, Command, SessionCommand};
use crate::tui::{self, Ending, Start};

const NO_SUCH_SESSION: u8 = 3;

/// Nothing matched where one session was needed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct NoSession(String);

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
            output::tell(&format!("error: {error:#}"));
            let unknown = error.is::<NoSession>() || matches!(error.downcast_ref(), Some(LookupError::Unknown(_)));
            if unknown { ExitCode::from(NO_SUCH_SESSION) } else { ExitCode::FAILURE }
        }
    }
}

fn run(arguments: Arguments) -> Result<()> {
    // These work whatever is wrong with the config file.
    match (&arguments.command, arguments.demo) {
        (Some(Command::Completions { shell }), _) => return Ok(manual::completions(*shell)?),
        (Some(Command::Man), _) => return Ok(manual::page()?),
        (Some(Command::Sweep { jobs }), false) => {
            capture::sweep(*jobs);
            return Ok(());
        }
        (Some(Command::Uninstall(choices)), false) => return setup::uninstall(&Environment::of_process()?, choices),
        _ => {}
    }
    let environment = Environment::of_process()?;
    let demo = arguments.demo.then(Demo::create).transpose()?;
    let history = Arc::new(match &demo {
        Some(demo) => History::with_agents(demo.environment(&environment), Demo::agents())?,
        None => History::open(environment)?,
    });
    match &arguments.command {
        Some(Command::Session(SessionCommand::List { all, scope, page })) => {
            sessions::list(&history, scope, page, *all)
        }
        Some(Command::Session(SessionCommand::Search { query, scope, page })) => {
            sessions::search(&history, &query.join(" "), scope, page)
        }
        Some(Command::Session(SessionCommand::Files(files))) => files::run(&history, files),
        Some(Command::Session(SessionCommand::Tools(tools))) => uses::tools(&history, tools),
        Some(Command::Session(SessionCommand::Skills(skills))) => uses::skills(&history, skills),
        Some(Command::Ctxt(_) | Command::Session(SessionCommand::Resume(_))) if arguments.demo => {
            anyhow::bail!("the demo only reads")
        }
        Some(Command::Ctxt(command)) => ctxt::run(&history, command),
        Some(Command::Session(SessionCommand::Resume(resume))) => resume::run(&history, resume),
        Some(Command::Stats(stats)) => stats::run(&history, stats),
        Some(Command::Session(SessionCommand::Show(show))) => show::run(&history, show),
        Some(Command::Session(SessionCommand::Lineage { id, output })) => lineage::run(&history, id, output.format),
        Some(
            Command::Resume(_) | Command::Save(_) | Command::Forget(_) | Command::Sync { .. } | Command::Setup { .. },
        ) if arguments.demo => {
            anyhow::bail!("the demo only reads")
        }
        Some(Command::Sweep { .. } | Command::Uninstall(_)) => anyhow::bail!("the demo only reads"),
        Some(Command::Setup { remote, share_conversations, choices }) => {
            setup::setup(&history, choices, remote.as_deref(), *share_conversations)
        }
        Some(Command::Forget(forget)) => forget::run(&history, forget),
        Some(Command::Save(save)) => save::run(&history, save),
        Some(Command::Sync { remote, output }) => memory::sync(&history, remote.as_deref(), output.format),
        Some(Command::Recall { query, scope, page }) => memory::recall(&history, &query.join(" "), scope, page),
        Some(Command::Context { project }) => memory::context(&history, project),
        Some(Command::Resume(resume)) => resume::run(&history, resume),
        Some(Command::Index { rebuild, output }) => fresh::index(&history, *rebuild, output.format),
        Some(Command::Doctor { cli, output }) => doctor::run(&history, cli.as_deref(), output.format),
        Some(Command::Mcp) => crate::mcp::serve(history),
        Some(Command::Completions { .. } | Command::Man) => Ok(()),
        None if is_interactive() && arguments.page.output.format == args::Format::Table => {
            let (filter, narrowed) = (arguments.scope.filter(&history.environment), arguments.scope.describe());
            let query = arguments.query.as_deref().unwrap_or_default();
            match tui::browse(
                &history,
                Start { query, filter, narrowed, target: None, directory: None, demo: arguments.demo },
            )? {
                Ending::Quit => Ok(()),
                Ending::Resume(chosen) => Err(resume::launch(resume::plan(&history, &chosen)?, &chosen)),
                // This process still has a thread that reads the keyboard.
                Ending::Demo => Err(process::Command::new(std::env::current_exe()?).arg("--demo").exec().into()),
            }
        }
        None => match &arguments.query {
            Some(query) => sessions::search(&history, query, &arguments.scope, &arguments.page),
            None => sessions::list(&history, &arguments.scope, &arguments.page, false),
        },
    }
}

fn is_interactive() -> bool {
    io::stdin().is_terminal()
        && io::stdout().is_terminal()
        && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}
