//! `session tools` and `session skills`.

use std::io::{self, Write};

use anyhow::Result;
use clap::Args;
use crossterm::style::{ContentStyle, Stylize};

use super::args::ListOptions;
use super::table::{self, Cell, TableRow};
use super::{output, refresh, sessions};
use crate::features::history::History;
use crate::features::present::human;
use crate::features::privacy::View;
use crate::features::reports::skills::{self, SkillUse};
use crate::features::reports::tools::{self, CallFilter, ToolUse};
use crate::features::reports::{EventSource, Selection};
use crate::index::Catalog;
use crate::model::session::{ToolKind, text};
use crate::ui::scope::Scope;

// `session tools` has all of these flags too.
#[derive(Args)]
pub struct SkillsArguments {
    /// Only this session and its sub-agents
    #[arg(long, value_name = "ID", conflicts_with_all = ["cli", "project"])]
    session: Option<String>,
    /// Only those with this in their name
    #[arg(long, value_name = "TEXT")]
    name: Option<String>,
    #[command(flatten)]
    scope: Scope,
    #[command(flatten)]
    page: ListOptions,
}

#[derive(Args)]
pub struct ToolsArguments {
    /// Only this category
    #[arg(long, value_parser = ToolKind::CATEGORIES, ignore_case = true)]
    category: Option<String>,
    /// Only calls that failed
    #[arg(long)]
    failed: bool,
    #[command(flatten)]
    common: SkillsArguments,
}

impl SkillsArguments {
    /// Calls `answer` with the sessions that these flags select.
    fn with_selection(&self, history: &History, answer: impl Fn(&View, &Selection) -> Result<()>) -> Result<()> {
        let filter = self.scope.filter(history)?;
        history.recovering(|| match &self.session {
            Some(id) => {
                let (view, id) = refresh::lookup_in_view(history, id)?;
                let entry = view.catalog().require(id)?;
                answer(&view, &Selection::of_session(view.catalog(), entry).during(&filter))
            }
            None => {
                let view = refresh::view(history)?;
                answer(&view, &Selection::in_view(&view, &filter)?)
            }
        })
    }
}

pub fn tools(history: &History, ToolsArguments { category, failed, common: arguments }: &ToolsArguments) -> Result<()> {
    let wanted = CallFilter { name: arguments.name.as_deref(), category: category.as_deref(), failed: *failed };
    arguments.with_selection(history, |view, selection| {
        let latest = tools::find(view, selection, wanted, sessions::limit(history, &arguments.page))?;
        output::print(arguments.page.output.format, &latest.items, |out| {
            let cells = |used: &ToolUse| {
                let mark = if used.failed { "✗ " } else { "" };
                vec![text::one_line(&used.label, 48).into(), format!("{mark}{}", used.subject).into()]
            };
            write_uses(out, view.catalog(), &["TOOL", "INPUT"], latest.items.iter().map(|it| (it.source, cells(it))))
        })?;
        output::tell_count(arguments.page.output.format, latest.items.len(), latest.total, "call");
        Ok(())
    })
}

pub fn skills(history: &History, arguments: &SkillsArguments) -> Result<()> {
    arguments.with_selection(history, |view, selection| {
        let latest =
            skills::find(view, selection, arguments.name.as_deref(), sessions::limit(history, &arguments.page))?;
        output::print(arguments.page.output.format, &latest.items, |out| {
            write_skills(out, view.catalog(), &latest.items)
        })?;
        output::tell_count(arguments.page.output.format, latest.items.len(), latest.total, "skill use");
        Ok(())
    })
}

pub fn write_skills(out: &mut dyn Write, catalog: &Catalog, skills: &[SkillUse]) -> io::Result<()> {
    let cells = |it: &SkillUse| [&it.skill_name, it.invoked_by, it.outcome, &it.trigger_query].map(Cell::from).into();
    write_uses(out, catalog, &["SKILL", "BY", "OUTCOME", "PROMPT"], skills.iter().map(|it| (it.source, cells(it))))
}

/// Writes a table whose first columns say when and in which session each use was.
fn write_uses<'a>(
    out: &mut dyn Write,
    catalog: &Catalog,
    headings: &[&str],
    uses: impl Iterator<Item = (EventSource<'a>, Vec<Cell>)>,
) -> io::Result<()> {
    let short = catalog.abbreviator();
    let rows = uses.map(|(EventSource { entry, time }, rest)| {
        let mut cells = vec![
            time.map(human::date).unwrap_or_default().into(),
            Cell::new(&short(entry.id), ContentStyle::new().dim()),
            Cell::new(entry.cli(), sessions::agent_style(entry)),
        ];
        cells.extend(rest);
        TableRow::from(cells)
    });
    table::write_unless_empty(out, &[&["TIME", "SESSION", "AGENT"], headings].concat(), &rows.collect::<Vec<_>>())
}
