//! What the memory repo holds about a session.

use serde::{Deserialize, Serialize};

use super::{Stretch, text};

/// Where a session's record is in the memory repo, and what a session list shows of it.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    /// The record's folder, relative to the repo's root.
    pub folder: String,
    /// The agent's name, as the record has it.
    pub agent: String,
    /// The record's tags.
    pub tags: Vec<String>,
    /// The first sentence of the summary.
    pub headline: String,
    /// Whether the summarizer failed and should be run again.
    pub retry: bool,
    /// Whether the record includes the conversation.
    pub is_shared: bool,
    /// How many turns the session had when it was saved, not counting inherited ones.
    pub turns: Option<u32>,
    /// Whether the user has edited the record's title.
    pub has_edited_title: bool,
    /// When the session and its sub-agents were worked on. It is empty in a record from before this was stored.
    pub activity: Vec<Stretch>,
}

impl Saved {
    /// Returns the `projects/<name>` folder that the record is filed under.
    pub(crate) fn project_folder(&self) -> &str {
        self.folder.rsplitn(3, '/').last().unwrap_or_default()
    }
}

/// The Markdown text of a record.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Summary {
    /// The summary of the session.
    pub text: String,
    /// The list of decisions that were made in the session.
    pub decisions: String,
}

impl Summary {
    /// The text that stands in for an empty list of decisions.
    pub(crate) const NO_DECISIONS: &str = "No significant decisions yet.";
    /// How an offline summary starts. The user's request follows in quotes.
    pub(crate) const ASKED: &str = "Asked ";

    /// Returns the first sentence, as one line.
    pub fn headline(&self) -> String {
        let body = self.text.lines().skip_while(|line| line.trim().is_empty() || line.starts_with('#'));
        let paragraph = body.take_while(|line| !line.trim().is_empty()).collect::<Vec<_>>().join(" ");
        text::one_line(text::sentences(&paragraph).next().unwrap_or(self.text.trim_start_matches('#')), 160)
    }

    /// Returns the headline. For an offline summary it returns only the quoted request. This is the title of a
    /// record that has none of its own.
    pub fn title(&self) -> String {
        let headline = self.headline();
        let request = headline.strip_prefix(Self::ASKED).and_then(|quoted| quoted.strip_prefix('“'));
        request.map_or(&*headline, |request| request.trim_end_matches("”.")).to_owned()
    }

    /// Returns the decisions, without their bullets and headings.
    pub fn decisions(&self) -> impl Iterator<Item = &str> {
        let lines = self.decisions.lines().map(|line| line.trim().trim_start_matches("- ").trim_start_matches("* "));
        lines.filter(|line| !line.is_empty() && !line.starts_with('#') && *line != Self::NO_DECISIONS)
    }
}
