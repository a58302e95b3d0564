//! `doctor`.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use crossterm::style::{ContentStyle, Stylize};

use super::args::Format;
use super::output::{self, paint};
use super::refresh;
use crate::features::doctor::{self, AgentReport, Check, Fault, WITHHELD};
use crate::features::expiry::DAYS;
use crate::features::history::History;
use crate::features::present::human;
use crate::ui::tui::Keymap;

/// How many faulty files the table names. The JSON output has them all.
const MAX_FILES_SHOWN: usize = 10;

pub fn run(history: &History, only: Option<&str>, format: Format) -> Result<()> {
    let (reports, unused_entries, meaning) = history.recovering(|| {
        let catalog = refresh::complete_catalog(history)?;
        let unused_entries = history.exclusions.unused_entries(&history.index, &catalog)?;
        let view = refresh::view_of(history, catalog)?;
        let meaning = only.is_none().then(|| doctor::check_semantic(history, view.catalog()));
        Ok((doctor::examine(history, view.catalog(), only)?, unused_entries, meaning))
    })?;
    let checks = if only.is_none() { doctor::check(history)? } else { Vec::new() };
    let mut records = if only.is_none() { doctor::damaged_records(history)? } else { Vec::new() };
    let withheld_records = doctor::screen_faults(history, &mut records);
    // These are only warnings, since a config file that several machines share may name a folder that only one has.
    let warning = |entry: &String| format!("the `exclude` entry {entry:?} matches no folder and no session here");
    let warnings: Vec<String> = unused_entries.iter().map(warning).collect();
    if format != Format::Table {
        for warning in &warnings {
            output::tell(&format!("Warning: {warning}"));
        }
    }
    output::print(format, &reports, |out| {
        let (absent, present): (Vec<_>, Vec<_>) =
            reports.iter().partition(|report| only.is_none() && is_absent(report));
        for report in present.iter() {
            write_agent(out, history, report)?;
        }
        write_absent(out, history, &absent)?;
        if only.is_none() {
            write_checks(out, &checks)?;
        }
        let mut warn = |line: String| writeln!(out, "{}", paint(ContentStyle::new().dark_yellow(), &line));
        for Fault { path, error } in records.iter().take(MAX_FILES_SHOWN) {
            warn(format!("Record  {path}: {error}"))?;
        }
        if withheld_records > 0 {
            warn(format!("Record  {withheld_records} unreadable or damaged; {WITHHELD}"))?;
        }
        for warning in &warnings {
            warn(format!("Warning {warning}"))?;
        }
        let environment = &history.environment;
        let config = history.environment.config_file();
        let size = history.index.path().metadata().map(|file| file.len()).unwrap_or_default();
        writeln!(out, "Index   {} ({:.1} MB)", environment.abbreviate(history.index.path()), size as f64 / 1e6)?;
        if let Some(Check { name, finding, fix }) = &meaning {
            let style = if fix.is_some() { ContentStyle::new().dark_red() } else { ContentStyle::new() };
            writeln!(out, "{name} {}", paint(style, finding))?;
        }
        writeln!(
            out,
            "Config  {}{}",
            environment.abbreviate(&config),
            if config.exists() { "" } else { " (none; using defaults)" }
        )
    })?;
    let fault = |check: &Check| Some(format!("{}: {}; {}", check.name, check.finding, check.fix.as_ref()?));
    let keys = Keymap::new(&history.config).err().map(|error| error.to_string());
    let layouts = reports.iter().filter_map(layout_fault);
    let faults: Vec<String> = layouts.chain(checks.iter().chain(&meaning).filter_map(fault)).chain(keys).collect();
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

fn layout_fault(report: &AgentReport) -> Option<String> {
    if report.unrecognized.is_empty() {
        return None;
    }
    Some(format!(
        "{}: cannot read the layout of {}; update everywhere, and report this if the latest release cannot either",
        report.product,
        human::count(report.unrecognized.len(), "file")
    ))
}

fn write_checks(out: &mut dyn Write, checks: &[Check]) -> io::Result<()> {
    let plain = ContentStyle::new();
    if checks.is_empty() {
        return writeln!(out, "{}\n", paint(plain.dim(), "– Capture: off; `everywhere setup` turns it on"));
    }
    let is_fine = checks.iter().all(|check| check.fix.is_none());
    let mark = if is_fine { paint(plain.dark_green(), "✓") } else { paint(plain.dark_red(), "✗") };
    writeln!(out, "{mark} {}", paint(plain.bold(), "Capture"))?;
    for Check { name, finding, fix } in checks {
        let style = if fix.is_some() { plain.dark_red() } else { plain };
        writeln!(out, "  {} {}", paint(plain.dim(), &format!("{name:<10}")), paint(style, finding))?;
    }
    writeln!(out)
}

fn is_absent(report: &AgentReport) -> bool {
    !report.installed && report.archived == 0 && matches!(&report.stores[..], [usual] if !usual.exists)
}

/// Writes only one line for each absent agent, since most people use few of the agents.
fn write_absent(out: &mut dyn Write, history: &History, reports: &[&AgentReport]) -> io::Result<()> {
    for report in reports {
        let folder = history.environment.abbreviate(&report.stores[0].path);
        let line = format!("– {} ({}): not installed, and there is no {folder}", report.product, report.cli);
        writeln!(out, "{}", paint(ContentStyle::new().dim(), &line))?;
    }
    if reports.is_empty() { Ok(()) } else { writeln!(out) }
}

fn write_agent(out: &mut dyn Write, history: &History, report: &AgentReport) -> io::Result<()> {
    let plain = ContentStyle::new();
    let short = |path: &str| history.environment.abbreviate(path);
    let has_faults = !report.unreadable.is_empty() || !report.damaged.is_empty() || report.withheld.is_some();
    let mark = if !report.unrecognized.is_empty() {
        paint(plain.dark_red(), "✗")
    } else if report.expiring > 0 || has_faults {
        paint(plain.dark_yellow(), "!")
    } else if report.installed || report.sessions > 0 {
        paint(plain.dark_green(), "✓")
    } else {
        paint(plain.dim(), "–")
    };
    writeln!(out, "{mark} {} ({})", paint(plain.bold(), report.product), report.cli)?;
    let mut line = |label: &str, text: &str| {
        writeln!(out, "  {} {}", paint(plain.dim(), &format!("{label:<10}")), paint(plain, text))
    };
    match &report.program {
        Some(program) => line(
            "installed",
            &format!("{}, {}", report.version.as_deref().unwrap_or("version unknown"), short(program)),
        )?,
        None => line("installed", "no")?,
    }
    for store in &report.stores {
        let state = if store.exists { human::count(store.sessions, "session") } else { "not there".to_owned() };
        line("store", &format!("{}: {state}", short(&store.path)))?;
    }
    if report.archived > 0 {
        line("archived", &format!("{} that it has deleted or emptied", human::count(report.archived, "session")))?;
    }
    if report.expiring > 0 {
        let advice = if history.config.archive { "`everywhere setup` keeps them" } else { "the archive is turned off" };
        line(
            "expiring",
            &format!("{} will be deleted within {DAYS} days; {advice}", human::count(report.expiring, "session")),
        )?;
    }
    for (label, faults) in
        [("layout", &report.unrecognized), ("unreadable", &report.unreadable), ("damaged", &report.damaged)]
    {
        for fault in faults.iter().take(MAX_FILES_SHOWN) {
            line(label, &format!("{}: {}", short(&fault.path), fault.error))?;
        }
        if faults.len() > MAX_FILES_SHOWN {
            line(label, &format!("and {} more; --format json lists all", faults.len() - MAX_FILES_SHOWN))?;
        }
    }
    if let Some(count) = report.withheld {
        line("damaged", &format!("{} could not be read whole; {WITHHELD}", human::count(count.get(), "file")))?;
    }
    if !report.unknown_records.is_empty() {
        let types: Vec<String> =
            report.unknown_records.iter().map(|(name, count)| format!("{name} ×{count}")).collect();
        line("unknown", &format!("record types that were skipped: {}", types.join(", ")))?;
    }
    for note in &report.notes {
        line("note", note)?;
    }
    writeln!(out)
}
