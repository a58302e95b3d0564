//! The tool that says why lines of code exist.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::Paging;
use super::page;
use super::tools::Tool;
use crate::features::blame::{self, Target};
use crate::features::present::human;
use crate::features::privacy::PrivacyView;
use crate::model::session::text::one_line;

const DEFAULT_LIMIT: usize = 20;
const MAX_QUOTED_CHARS: usize = 500;
/// One turn may have written lines all over a file.
const MAX_RANGES_CHARS: usize = 300;

#[derive(Deserialize, JsonSchema)]
pub struct Blame {
    /// PATH, PATH:LINE or PATH:LINE-LINE
    path: String,
    #[serde(flatten)]
    paging: Paging,
}

impl Tool for Blame {
    const NAME: &str = "blame";
    const DESCRIPTION: &str =
        "Says why code exists: the past session, prompt and reply that wrote each line of a file.";

    fn run(&self, view: &PrivacyView) -> Result<String> {
        let window = self.paging.window(DEFAULT_LIMIT);
        let target = Target::read(&self.path, view.environment())?;
        let blame = blame::blame(view, &target)?;
        let summary = one_line(&blame.summary(&target), 400);
        if blame.sources.is_empty() {
            return Ok(format!("{summary}.\n"));
        }
        let items = blame.sources.iter().enumerate().skip(window.offset).map(|(position, source)| {
            let runs = Vec::from_iter(blame.runs.iter().filter(|run| run.source == Some(position)));
            let ranges = Vec::from_iter(runs.iter().map(|run| blame::line_numbers(&run.lines)));
            let mut facts = vec![format!("Lines {}", one_line(&ranges.join(", "), MAX_RANGES_CHARS))];
            facts.push(format!("turn {}", source.turn));
            facts.extend(source.time.map(human::date));
            facts.extend(runs.iter().find_map(|run| run.commit).map(|id| format!("commit {}", blame::short_hash(id))));
            let session = view.catalog().entry(source.entry.id).map(|entry| page::label(view, entry));
            let mut item = format!("{}\n  session: {}\n", facts.join(" · "), session.unwrap_or_default());
            for (label, quoted) in [("prompt", &source.prompt), ("agent", &source.reply)] {
                if let Some(quoted) = quoted {
                    item += &format!("  {label}: {}\n", one_line(quoted, MAX_QUOTED_CHARS));
                }
            }
            item
        });
        let remarks = [std::slice::from_ref(&summary), &blame.remarks].concat();
        Ok(page::fill("edit", &remarks, items, window))
    }
}
