//! What the memory repo holds about a session.

use serde::{Deserialize, Serialize};

use super::text;

/// Where a session's record is, and what a list shows of it.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    /// The record's folder, below the repo's root.
    pub folder: String,
    /// The record's name for the agent.
    pub agent: String,
    pub tags: Vec<String>,
    pub headline: String,
    /// Its summarizer failed, and is to be asked again.
    pub retry: bool,
    /// The conversation came with it.
    pub is_shared: bool,
    /// How many turns of its own the session had.
    pub turns: Option<u32>,
}

impl Saved {
    /// `projects/<name>`.
    pub fn project_folder(&self) -> &str {
        self.folder.rsplitn(3, '/').last().unwrap_or_default()
    }
}

/// The Markdown of a record.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Summary {
    pub text: String,
    pub decisions: String,
}

impl Summary {
    pub const NO_DECISIONS: &str = "No significant decisions yet.";
    pub const ASKED: &str = "Asked ";

    /// The first sentence, as one line.
    pub fn headline(&self) -> String {
        let body = self.text.lines().skip_while(|line| line.trim().is_empty() || line.starts_with('#'));
        let paragraph = body.take_while(|line| !line.trim().is_empty()).collect::<Vec<_>>().join(" ");
        text::one_line(text::sentences(&paragraph).next().unwrap_or(self.text.trim_start_matches('#')), 160)
    }

    /// The headline. Of an offline summary it is only the request, which is the session's title where it was held.
    pub fn title(&self) -> String {
        let headline = self.headline();
        let request = headline.strip_prefix(Self::ASKED).and_then(|quoted| quoted.strip_prefix('“'));
        request.map_or(&*headline, |request| request.trim_end_matches("”.")).to_owned()
    }

    /// The decisions, without their bullets and headings.
    pub fn decisions(&self) -> impl Iterator<Item = &str> {
        let lines = self.decisions.lines().map(|line| line.trim().trim_start_matches("- ").trim_start_matches("* "));
        lines.filter(|line| !line.is_empty() && !line.starts_with('#') && *line != Self::NO_DECISIONS)
    }
}
