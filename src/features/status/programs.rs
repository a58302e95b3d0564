//! Finds the processes that run an agent, and the commands that they have started.

use std::path::PathBuf;

use foldhash::HashMap;

use crate::agents::{Agent, Profile};
use crate::model::session::Time;
use crate::platform::processes::Process;

/// The starts of the names of processes that may run an agent's script. Node.js may name itself after its main thread.
const INTERPRETERS: [&str; 6] = ["node", "MainThread", "bun", "deno", "python", "Python"];

/// A process that runs an agent.
pub struct Program {
    pub cli: &'static str,
    pub process: Process,
    pub arguments: Vec<String>,
    pub directory: Option<PathBuf>,
}

impl Program {
    pub fn started(&self) -> Time {
        self.process.started.into()
    }
}

pub struct Programs {
    processes: HashMap<i32, Process>,
    /// The most recently started comes first.
    programs: Vec<Program>,
}

impl Programs {
    pub fn find(agents: &[&'static dyn Agent]) -> Self {
        let processes: HashMap<i32, Process> = Process::all().into_iter().map(|it| (it.id, it)).collect();
        let mut programs: Vec<Program> = processes.values().filter_map(|process| recognize(process, agents)).collect();
        // A launcher starts the agent proper as its child, and the two count as one.
        let launchers: HashMap<i32, _> =
            programs.iter().map(|it| (it.process.id, it.process.terminal.clone())).collect();
        programs.retain(|it| launchers.get(&it.process.parent) != Some(&it.process.terminal));
        programs.sort_by_key(|it| std::cmp::Reverse((it.process.started, it.process.id)));
        Self { processes, programs }
    }

    pub fn of<'a>(&'a self, cli: &'a str) -> impl Iterator<Item = &'a Program> {
        self.programs.iter().filter(move |program| program.cli == cli)
    }

    /// Whether a command that began at `since` or later still runs below `owner`, or below one of the agent's background
    /// servers.
    pub fn runs_command(&self, cli: &str, owner: Option<i32>, since: Time) -> bool {
        /// A loop of parents is possible if an id was reused while the processes were listed.
        const MAX_DEPTH: usize = 32;
        let servers = self.of(cli).filter(|program| program.process.terminal.is_none());
        let owners: Vec<i32> = servers.map(|server| server.process.id).chain(owner).collect();
        self.processes.values().filter(|process| Time::from(process.started) >= since).any(|process| {
            let ancestors = std::iter::successors(Some(process), |child| self.processes.get(&child.parent));
            ancestors.take(MAX_DEPTH).any(|ancestor| owners.contains(&ancestor.parent))
        })
    }
}

fn recognize(process: &Process, agents: &[&'static dyn Agent]) -> Option<Program> {
    let programs = agents.iter().map(|agent| agent.profile().program);
    if !programs.chain(INTERPRETERS).any(|name| process.name.starts_with(name)) {
        return None;
    }
    let arguments = process.arguments();
    let is_interpreter = INTERPRETERS.iter().any(|name| process.name.starts_with(name));
    let words = arguments.iter().filter(|word| !word.starts_with('-')).take(if is_interpreter { 2 } else { 1 });
    let mut names = std::iter::once(&process.name).chain(words);
    let agent = names.find_map(|name| agents.iter().find(|agent| is_name_of(agent.profile(), name)))?;
    Some(Program { cli: agent.profile().name, process: process.clone(), directory: process.directory(), arguments })
}

/// Whether this is the agent's program or script, such as `/bin/gemini.js` or `opencode2`. An agent may also rename its
/// process after the product, as in `kimi-code`.
fn is_name_of(profile: &Profile, path: &str) -> bool {
    let file = path.rsplit('/').next().unwrap_or(path);
    let stem = file.split('.').next().unwrap_or(file).trim_end_matches(|last: char| last.is_ascii_digit());
    stem == profile.program || stem.replace('-', " ").eq_ignore_ascii_case(profile.product)
}
