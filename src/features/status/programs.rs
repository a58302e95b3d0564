//! Finds the processes that run an agent, and the commands that they have started.

use std::path::PathBuf;

use foldhash::HashMap;

use crate::agents::Agent;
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
    let is_interpreter = INTERPRETERS.iter().any(|name| process.name.starts_with(name));
    let named = |word: &str| {
        let file = word.rsplit('/').next().unwrap_or(word);
        let stem = file.split('.').next().unwrap_or(file);
        agents.iter().find(|agent| agent.profile().program == stem)
    };
    let by_name = named(&process.name);
    if by_name.is_none() && !is_interpreter {
        return None;
    }
    let arguments = process.arguments();
    let mut program_and_script = arguments.iter().filter(|word| !word.starts_with('-')).take(2);
    let agent = by_name.or_else(|| program_and_script.find_map(|word| named(word)))?;
    Some(Program { cli: agent.profile().name, process: process.clone(), directory: process.directory(), arguments })
}
