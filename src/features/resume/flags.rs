//! The flags that an agent is started with, besides those that name the session.
//!
//! They come from three places, of which the later ones win: the settings that the conversation last had in that agent,
//! `[resume.args]` in the config file, and the command line.

use anyhow::Result;

use crate::agents::{self, Agent, Setting};
use crate::features::history::History;
use crate::index::{Catalog, Entry};
use crate::model::session::{Origin, SessionId};
use crate::search::LineageGraph;

pub struct Flags {
    agent: &'static dyn Agent,
    /// The user's own arguments, from the config file and the command line.
    own: Vec<String>,
    restored: Vec<Setting>,
    /// Settings that skip permissions, and so are left out until the user agrees to them.
    withheld: Vec<Setting>,
}

impl Flags {
    /// Combines the agent's entry in `[resume.args]` with the arguments that the user `typed`.
    pub fn new(history: &History, agent: &'static dyn Agent, typed: &[String]) -> Result<Self> {
        let mut own = Vec::new();
        for (name, arguments) in &history.config.resume.args {
            let named = agents::require(agents::ALL, name.get_ref())
                .map_err(|cause| history.config.error_at(name.span(), &cause))?;
            if named.profile().name == agent.profile().name {
                // Each chunk is a flag with its values.
                let options = arguments.chunk_by(|_, next| !next.starts_with('-'));
                let is_typed = |option: &[String]| typed.windows(option.len()).any(|words| words == option);
                let kept = options.filter(|option| !is_typed(option) && !is_overridden(agent, &option[0], typed));
                own.extend(kept.flatten().cloned());
            }
        }
        own.extend_from_slice(typed);
        Ok(Self { agent, own, restored: Vec::new(), withheld: Vec::new() })
    }

    /// Adds the model and the permission mode that the conversation last had in this agent. A copy would start with the
    /// agent's defaults, and so would a fork that Codex makes by itself.
    pub fn restoring(mut self, history: &History, catalog: &Catalog, entry: &Entry) -> Self {
        let mut settings = last_settings(history, catalog, entry, self.agent);
        settings.retain(|setting| !is_overridden(self.agent, setting.flag, &self.own));
        (self.withheld, self.restored) = settings.into_iter().partition(|setting| setting.skips_permissions);
        self
    }

    /// The settings that were brought back, as they would be typed.
    pub fn restored(&self) -> Option<String> {
        (!self.restored.is_empty()).then(|| arguments_of(&self.restored).join(" "))
    }

    /// The settings that need the user's consent, as they would be typed.
    pub fn withheld(&self) -> Option<String> {
        (!self.withheld.is_empty()).then(|| arguments_of(&self.withheld).join(" "))
    }

    pub fn allow_withheld(&mut self) {
        self.restored.append(&mut self.withheld);
    }

    pub fn arguments(&self) -> Vec<String> {
        [arguments_of(&self.restored), self.own.clone()].concat()
    }
}

fn arguments_of(settings: &[Setting]) -> Vec<String> {
    settings.iter().flat_map(|setting| [setting.flag.to_owned(), setting.value.clone()]).collect()
}

/// Whether one of the `later` arguments sets the same thing as `flag`. Some agents refuse to be given both.
fn is_overridden(agent: &dyn Agent, flag: &str, later: &[String]) -> bool {
    let is_in = |group: &[&str], argument: &str| group.contains(&argument.split('=').next().unwrap_or(argument));
    let groups = agent.resumer().map(|resumer| resumer.rival_flags()).unwrap_or_default();
    groups.iter().any(|group| is_in(group, flag) && later.iter().any(|argument| is_in(group, argument)))
}

/// Returns the settings of the latest session in the conversation's lineage that ran in `agent`.
fn last_settings(history: &History, catalog: &Catalog, entry: &Entry, agent: &dyn Agent) -> Vec<Setting> {
    let Some(resumer) = agent.resumer() else { return Vec::new() };
    let ancestry = LineageGraph::new(catalog, history.lineage()).ancestry(entry.id);
    let sessions = ancestry.iter().rev().filter_map(|segment| catalog.entry(SessionId::parse(&segment.id)?));
    for session in sessions.filter(|session| session.cli() == agent.profile().name && session.own_turns() > 0) {
        let source = history.source(session).ok().filter(|_| session.origin == Origin::Live);
        let mut settings = source.map(|(root, source)| resumer.last_settings(&root, &source)).unwrap_or_default();
        // The index knows the models of every agent's sessions, even of those whose transcript is not here.
        // It does not know which of several came last.
        if settings.is_empty()
            && resumer.takes_recorded_model()
            && let [model] = &session.about().models[..]
        {
            settings.extend(Setting::model(model));
        }
        if !settings.is_empty() {
            return settings;
        }
    }
    Vec::new()
}
