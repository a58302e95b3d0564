//! Runs `ctxt analyze`, whose flags differ between versions.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Object, Options};
use crate::platform::environment::Environment;
use crate::platform::process;

pub struct Program<'a> {
    path: PathBuf,
    options: Options<'a>,
    mentions_flag: &'static str,
    hints_flag: &'static str,
    has_wait_flag: bool,
}

impl<'a> Program<'a> {
    /// Asks the installed program which flags it takes.
    pub fn find(environment: &Environment, options: Options<'a>) -> Result<Self> {
        let path = environment.program("ctxt").context("`ctxt` is not on PATH; --dry-run shows what would be sent")?;
        let help = process::run(Command::new(&path).args(["analyze", "--help"]), &[], options.timeout)?;
        let help = String::from_utf8_lossy(&[help.stdout, help.stderr].concat()).into_owned();
        let words: Vec<&str> = help.split(|character: char| !character.is_alphanumeric() && character != '-').collect();
        let flag = |choices: &[&'static str]| {
            let found = choices.iter().copied().find(|flag| words.contains(flag));
            found.with_context(|| format!("`ctxt analyze --help` lists no {}; try another ctxt", choices.join(" or ")))
        };
        let mentions_flag = flag(&["--mention", "--mentions"])?;
        let hints_flag = flag(&["--hint", "--hints", "--tag"])?;
        Ok(Self { path, options, mentions_flag, hints_flag, has_wait_flag: words.contains(&"--wait") })
    }

    pub fn send(&self, object: &Object) -> Result<()> {
        let hints = object.hints.join(if self.hints_flag == "--hint" { "," } else { " " });
        let mut command = Command::new(&self.path);
        command.args(["analyze", self.mentions_flag, &object.mentions.join(" "), self.hints_flag, &hints]);
        command.args(["--source-key", &object.source_key]);
        if self.has_wait_flag {
            command.arg("--wait");
        }
        if let Some(server) = self.options.server {
            command.args(["--server", server]);
        }
        let output = process::run(&mut command, object.body.as_bytes(), self.options.timeout)?;
        ensure!(
            output.status.success(),
            "`ctxt` failed ({}): {}",
            output.status,
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(())
    }
}
