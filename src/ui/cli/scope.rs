//! The flags that narrow a command to some sessions.

use crate::features::present::human;
use crate::model::project::Project;
use crate::platform::environment::Environment;
use crate::search::{Condition, Filter, Query, When};
use chrono::Local;
use clap::Args;

use super::args::agent_names;

#[derive(Default, Args)]
pub struct Scope {
    /// Only this agent's sessions; may be repeated
    #[arg(long, value_name = "AGENT", value_parser = agent_names(), ignore_case = true, value_delimiter = ',')]
    cli: Vec<String>,
    /// Only this project: a path such as `.`, with its subfolders and worktrees, or part of a name
    #[arg(long, value_name = "PATH")]
    project: Option<String>,
    /// Only sessions with a turn since then: 7d, yesterday, 2027-01-31
    #[arg(long, value_name = "WHEN", value_parser = when)]
    since: Option<When>,
    /// Only sessions with a turn until then
    #[arg(long, value_name = "WHEN", value_parser = when)]
    until: Option<When>,
}

fn when(text: &str) -> Result<When, String> {
    When::parse(text, &Local::now())
}

impl Scope {
    pub fn allows(&self, agent: &str) -> bool {
        self.cli.is_empty() || self.cli.iter().any(|name| name.eq_ignore_ascii_case(agent))
    }

    pub fn has_time(&self) -> bool {
        self.since.is_some() || self.until.is_some()
    }

    pub fn describe(&self) -> String {
        let times = [("since", self.since.map(|when| when.start)), ("until", self.until.map(|when| when.end))];
        let times = times.into_iter().filter_map(|(word, time)| Some(format!("{word} {}", human::date(time?))));
        let project = self.project.iter().map(|project| format!("project {project}"));
        project.chain(self.cli.iter().cloned()).chain(times).collect::<Vec<_>>().join(" · ")
    }

    pub fn filter(&self, environment: &Environment) -> Filter {
        let project = self.project.as_deref().map(|text| match environment.resolve(text) {
            // From the parent of `shop`, `--project shop` is that folder.
            folder if folder.join(".git").exists() => Project::containing(&folder, environment),
            _ => Project::parse(text, environment),
        });
        let mut filter = Filter::default();
        filter.require(self.cli.iter().map(|name| Condition::Cli(name.to_lowercase())).collect());
        filter.require(Vec::from_iter(project.map(Condition::Project)));
        (filter.since, filter.until) = (self.since.map(|when| when.start), self.until.map(|when| when.end));
        filter
    }

    /// A typed query, narrowed by these flags.
    pub fn query(&self, text: &str, environment: &Environment) -> Query {
        let mut query = Query::parse(text, environment, Local::now);
        query.filter.narrow(self.filter(environment));
        query
    }
}
