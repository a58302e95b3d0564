//! The `everywhere` program: commands and the browser, both thin layers over the library.

mod cli;
mod mcp;
mod tui;

fn main() -> std::process::ExitCode {
    cli::main()
}
