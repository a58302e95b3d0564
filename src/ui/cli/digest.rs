//! `digest`.

use anyhow::{Result, bail};
use chrono::Local;
use clap::{Args, ValueEnum};

use super::args::Format;
use super::{output, refresh};
use crate::features::history::History;
use crate::features::present::human;
use crate::features::reports::digest::{self, WorkDigest};
use crate::ui::scope::Scope;

#[derive(Args)]
#[command(mut_arg("since", |since| since.help("From then on: monday, 7d, 2027-01-31 [default: the previous working day]")))]
pub struct DigestArguments {
    #[command(flatten)]
    scope: Scope,
    #[arg(long, value_enum, default_value = "markdown", ignore_case = true)]
    format: DigestFormat,
}

#[derive(Clone, Copy, ValueEnum)]
enum DigestFormat {
    #[value(aliases = ["md", "text", "table"])]
    Markdown,
    Json,
    Yaml,
}

pub fn run(history: &History, arguments: &DigestArguments) -> Result<()> {
    let mut filter = arguments.scope.filter(history)?;
    if filter.since.is_none() {
        filter.since = digest::previous_working_day(&filter.until.map_or_else(Local::now, |until| until.local()));
    }
    if let (Some(since), Some(until)) = (filter.since, filter.until)
        && since > until
    {
        bail!("--since is {}, which is after --until, {}", human::date(since), human::date(until));
    }
    let digest = history.recovering(|| {
        let view = refresh::view(history)?;
        super::project::tell_missed(&view, &filter);
        WorkDigest::collect(&view, &filter)
    })?;
    let format = match arguments.format {
        DigestFormat::Markdown => Format::Table,
        DigestFormat::Json => Format::Json,
        DigestFormat::Yaml => Format::Yaml,
    };
    output::print(format, &digest, |out| out.write_all(digest.markdown().as_bytes()))?;
    if digest.projects.is_empty() && arguments.scope.since.is_none() {
        output::tell("To look further back, add --since, as in `--since 7d`.");
    }
    Ok(())
}
