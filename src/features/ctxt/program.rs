//! Running `ctxt analyze`, whose flags have changed twice.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Object, Options};
use crate::platform::environment::Environment;
use crate::platform::process;

pub struct Program<'a> {
    path: PathBuf,
    options: Options<'a>,
    mentions: &'static str,
    hints: &'static str,
    waits: bool,
}

impl<'a> Program<'a> {
    /// Asks the installed program which flags it takes.
    pub fn find(environment: &Environment, options: Options<'a>) -> Result<Self> {
        let path = environment.program("ctxt").context("`ctxt` is not on PATH; --dry-run shows what would be sent")?;
        let help = process::run(Command::new(&path).args(["analyze", "--help"]), &[], options.timeout)?;
        let help = String::from_utf8_lossy(&[help.stdout, help.stderr].concat()).into_owned();
        let words: Vec<&str> = help.split(|it: char| !it.is_alphanumeric() && it != '-').collect();
        let flag = |choices: &[&'static str]| {
            let found = choices.iter().copied().find(|flag| words.contains(flag));
            found.with_context(|| format!("`ctxt analyze --help` lists no {}; try another ctxt", choices.join(" or ")))
        };
        let (mentions, hints) = (flag(&["--mention", "--mentions"])?, flag(&["--hint", "--hints", "--tag"])?);
        Ok(Self { path, options, mentions, hints, waits: words.contains(&"--wait") })
    }

    pub fn send(&self, object: &Object) -> Result<()> {
        let hints = object.hints.join(if self.hints == "--hint" { "," } else { " " });
        let mut command = Command::new(&self.path);
        command.args(["analyze", self.mentions, &object.mentions.join(" "), self.hints, &hints]);
        command.args(["--source-key", &object.source_key]).args(self.waits.then_some("--wait"));
        command.args(self.options.server.into_iter().flat_map(|server| ["--server", server]));
        let done = process::run(&mut command, object.body.as_bytes(), self.options.timeout)?;
        ensure!(done.status.success(), "`ctxt` failed ({}): {}", done.status, String::from_utf8_lossy(&done.stderr));
        Ok(())
    }
}
