//! Reading the file and the lines that `PATH[:LINE[-LINE]]` names.

use std::io::ErrorKind;
use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use crate::features::present::human;
use crate::platform::environment::Environment;
use crate::platform::limits;

/// Git takes a file for binary if it has a zero byte within this many bytes.
const SNIFFED_BYTES: usize = 8000;

/// A text file, and the lines of it that the user asked about.
#[derive(Debug, Clone)]
pub struct Target {
    /// The path as it was typed, without the lines.
    pub name: String,
    /// The absolute path, with links resolved.
    pub path: PathBuf,
    pub content: String,
    /// The lines, counted from 0.
    pub lines: Range<usize>,
}

impl Target {
    /// Reads the file. Fails if it is missing, binary or too large, or does not have the lines.
    pub fn read(text: &str, environment: &Environment) -> Result<Self> {
        let (name, numbers) = if environment.resolve(text).exists() { (text, None) } else { split_lines(text) };
        let path = environment.resolve(name);
        ensure!(!path.is_dir(), "{name} is a folder; name a file in it");
        let bytes = match limits::read(&path, limits::SOURCE_FILE) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                bail!("there is no file {name}; if it was lost, `everywhere recover` may have it")
            }
            read => read.with_context(|| format!("cannot read {name}"))?,
        };
        ensure!(
            !bytes.iter().take(SNIFFED_BYTES).any(|byte| *byte == 0),
            "{name} is a binary file, so it has no lines"
        );
        let content = String::from_utf8_lossy(&bytes).into_owned();
        let count = content.lines().count();
        let lines = match numbers {
            Some(numbers) => parse_lines(numbers, count).with_context(|| format!("{name} has no line {numbers}"))?,
            None => 0..count,
        };
        Ok(Self { name: name.to_owned(), path: path.canonicalize()?, content, lines })
    }

    pub fn line_count(&self) -> usize {
        self.content.lines().count()
    }
}

/// Splits off the lines. A column after them, as compilers and grep print it, is dropped.
fn split_lines(text: &str) -> (&str, Option<&str>) {
    let is_numbers = |text: &str| {
        text.starts_with(|first: char| first.is_ascii_digit())
            && text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-' || byte == b',')
    };
    let mut name = text.strip_suffix(':').unwrap_or(text);
    let mut lines = None;
    for _ in 0..2 {
        if let Some((before, numbers)) = name.rsplit_once(':').filter(|(_, numbers)| is_numbers(numbers)) {
            name = before;
            lines = Some(numbers);
        }
    }
    (name, lines)
}

/// Parses `12`, `12-30` or `12-` for a file of `count` lines. A range that runs past the file's end stops there.
fn parse_lines(numbers: &str, count: usize) -> Result<Range<usize>> {
    let parse = |number: &str| number.parse::<usize>().ok().context("write a line as 12, and a range as 12-30");
    let (first, last) = match numbers.split_once(['-', ',']) {
        Some((first, "")) => (parse(first)?, usize::MAX),
        Some((first, last)) => (parse(first)?, parse(last)?),
        None => (parse(numbers)?, parse(numbers)?),
    };
    ensure!(first > 0, "lines are counted from 1");
    ensure!(first <= last, "the range ends before it starts");
    ensure!(first <= count, "it has {}", human::count(count, "line"));
    Ok(first - 1..last.min(count))
}
