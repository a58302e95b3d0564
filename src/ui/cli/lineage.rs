//! `session lineage`.

use anyhow::Result;
use crossterm::style::{ContentStyle, Stylize};
use foldhash::HashSet;
use serde::Serialize;

use super::args::Format;
use super::table::{self, Cell, TableRow};
use super::{output, refresh};
use crate::features::history::History;
use crate::features::present::{self, human};
use crate::model::session::{Time, text};
use crate::search::{LineageGraph, Member};
use crate::storage::lineage::{self, Segment};

#[derive(Serialize)]
struct Lineage<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    project: Option<&'a str>,
    turn_count: usize,
    segments: Vec<&'a Segment>,
}

pub fn run(history: &History, id: &str, format: Format) -> Result<()> {
    let (view, id) = history.recovering(|| refresh::lookup_in_view(history, id))?;
    let catalog = view.catalog();
    let members = LineageGraph::new(catalog, view.lineage()).tree(id, true);
    let project = members.iter().find_map(|member| catalog.entry(member.id)?.about().project.as_deref());
    let segments: Vec<&Segment> = members.iter().map(|member| &member.segment).collect();
    let lineage = Lineage { project, turn_count: segments.iter().map(|segment| segment.turn_count).sum(), segments };
    let row = |(number, member): (usize, &Member)| {
        let segment = &member.segment;
        let style = if member.id == id { ContentStyle::new().bold() } else { ContentStyle::new() };
        let started = segment.started_at.as_deref().and_then(Time::parse).map(human::date).unwrap_or_default();
        let absence = match &member.title {
            Some(_) => "",
            None if lineage::records_with(&history.environment, member.id).is_empty() => "(on another machine)",
            None => "(deleted)",
        };
        let origin = [member.relation().map_or("", present::relation), absence].join(" ");
        let cells = [
            number.to_string(),
            member.branches.clone() + &segment.cli,
            segment.native_id.clone(),
            started,
            segment.turn_count.to_string(),
            origin,
        ];
        TableRow { cells: cells.iter().map(|text| Cell::verbatim(text, style)).collect(), notes: Vec::new() }
    };
    output::print(format, &lineage, |out| {
        writeln!(out, "Project: {}\n", text::one_line(project.unwrap_or("unknown"), 4096))?;
        table::write(
            out,
            &["#", "AGENT", "NATIVE ID", "STARTED", "TURNS", "ORIGIN"],
            &(1..).zip(&members).map(row).collect::<Vec<_>>(),
        )?;
        let agents: HashSet<&str> = members.iter().map(|member| member.segment.cli.as_str()).collect();
        writeln!(
            out,
            "\nTotal: {} across {}",
            human::count(lineage.turn_count, "turn"),
            human::count(agents.len(), "CLI")
        )
    })
}
