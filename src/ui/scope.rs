//! The flags of a command, or the arguments of an MCP tool, that narrow it to some sessions.

use anyhow::{Result, anyhow};
use chrono::Local;
use clap::Args;

use super::cli::agent_names;
use crate::agents;
use crate::features::history::History;
use crate::features::present::human;
use crate::model::project::Project;
use crate::platform::environment::Environment;
use crate::search::{Condition, Filter, Query, When};

#[derive(Default, Args)]
pub struct Scope {
    /// Only this agent's sessions; may be repeated
    #[arg(long, value_name = "AGENT", value_parser = agent_names(), ignore_case = true, value_delimiter = ',')]
    pub cli: Vec<String>,
    /// Only this project: a path such as `.`, with its subfolders and worktrees, or part of a name
    #[arg(long, value_name = "PATH")]
    pub project: Option<String>,
    /// Only sessions with a turn since then: 7d, yesterday, 2027-01-31
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    pub since: Option<When>,
    /// Only sessions with a turn until then
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    pub until: Option<When>,
}

pub fn parse_time(text: &str) -> Result<When, String> {
    When::parse(text, &Local::now())
}

impl Scope {
    pub fn allows(&self, agent: &str) -> bool {
        self.cli.is_empty() || self.cli.iter().any(|name| name.eq_ignore_ascii_case(agent))
    }

    pub fn has_time(&self) -> bool {
        self.since.is_some() || self.until.is_some()
    }

    /// The scope in a few words, for the browser's top line.
    pub fn describe(&self) -> String {
        let mut parts = Vec::new();
        if let Some(project) = &self.project {
            parts.push(format!("project {project}"));
        }
        parts.extend(self.cli.iter().cloned());
        if let Some(since) = self.since {
            parts.push(format!("since {}", human::date(since.start)));
        }
        if let Some(until) = self.until {
            parts.push(format!("until {}", human::date(until.end)));
        }
        parts.join(" · ")
    }

    /// Fails if `cli` names an agent that `history` does not have.
    pub fn filter(&self, history: &History) -> Result<Filter> {
        let mut filter = Filter::default();
        for name in &self.cli {
            let name = name.to_lowercase();
            agents::require(history.agents, &name).map_err(|cause| anyhow!("`cli`: {cause}"))?;
            filter.require(vec![Condition::Cli(name)]);
        }
        if let Some(text) = &self.project {
            filter.require(vec![Condition::Project(parse_project(text, &history.environment))]);
        }
        filter.since = self.since.map(|when| when.start);
        filter.until = self.until.map(|when| when.end);
        Ok(filter)
    }

    /// Parses a typed query, and narrows it to this scope.
    pub fn query(&self, text: &str, history: &History) -> Result<Query> {
        let mut query = Query::parse(text, history.agents, &history.environment, Local::now);
        query.filter.narrow(self.filter(history)?);
        Ok(query)
    }
}

fn parse_project(text: &str, environment: &Environment) -> Project {
    // In the parent folder of the checkout `shop`, `--project shop` means that checkout, and is not part of a name.
    let folder = environment.resolve(text);
    if folder.join(".git").exists() {
        Project::containing(&folder, environment)
    } else {
        Project::parse(text, environment)
    }
}
