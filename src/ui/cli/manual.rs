//! `completions` and `man`, both made from the definitions of the commands.

use std::io::{self, Write};

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;

use super::args::Arguments;

const CLOSING: &str = r#".SH FILES
.TP
.I ~/.config/everywhere/config.toml
Settings.
.TP
.I ~/.cache/everywhere
The index. It is built again if it is deleted.
.TP
.I ~/.local/share/everywhere
The archive, lineage, and what was forgotten.
.TP
.I ~/agent-memory
Summaries, in a git repo.
.SH "EXIT STATUS"
0 for success, also with no results; 1 for a failure; 2 for wrong usage; 3 if there is no such session.
.SH "SEE ALSO"
F1 in the browser lists its keys. The full manual is in the source's docs folder.
"#;

pub fn completions(shell: Shell) -> io::Result<()> {
    // The script goes to a buffer first, because clap_complete panics if it cannot write, as to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "everywhere", &mut script);
    io::stdout().write_all(&script)
}

/// Prints one page with a section for each command, where clap_mangen would make a page for each.
pub fn page() -> io::Result<()> {
    let mut program = Arguments::command().disable_help_subcommand(true);
    let mut page = Vec::new();
    program.build();
    let man = Man::new(program.clone());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    describe(&program, &mut page)?;
    let mut pending: Vec<&Command> = program.get_subcommands().collect();
    pending.reverse();
    while let Some(command) = pending.pop() {
        if command.has_subcommands() {
            pending.extend(command.get_subcommands().collect::<Vec<_>>().into_iter().rev());
            continue;
        }
        let mut section = Vec::new();
        // The page's first section already describes these flags and values.
        let brief = command.clone().mut_args(|flag| match flag.get_id().as_str() {
            "help" | "demo" => flag.hide(true),
            "cli" => flag.hide_possible_values(true),
            _ => flag,
        });
        describe(&brief, &mut section)?;
        let name = command.get_bin_name().unwrap_or(command.get_name()).to_uppercase();
        write!(page, ".SH \"{name}\"\n{}", String::from_utf8_lossy(&section).replace("\n.SH ", "\n.SS "))?;
    }
    io::stdout().write_all(&[&page, CLOSING.as_bytes()].concat())
}

fn describe(command: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    let man = Man::new(command.clone());
    man.render_synopsis_section(page)?;
    man.render_description_section(page)?;
    man.render_options_section(page)?;
    // Filling would run the columns of this text together.
    if let Some(more) = command.get_after_help() {
        writeln!(page, ".PP\n.nf\n{}\n.fi", more.to_string().replace('\\', r"\e").replace('-', r"\-"))?;
    }
    Ok(())
}
