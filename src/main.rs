//! The `everywhere` program: commands and the browser, both thin layers over the library.

mod cli;
mod mcp;
mod tui;

fn main() -> std::process::ExitCode {
    #[cfg(target_env = "gnu")]
    spare_address_space();
    cli::main()
}

/// glibc reserves 64 MiB for each thread that allocates, which `ulimit -v` counts as used.
#[cfg(target_env = "gnu")]
fn spare_address_space() {
    if let Some(cap) = rustix::process::getrlimit(rustix::process::Resource::As).current {
        // SAFETY: it only sets a number, and there is no other thread yet.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, (cap >> 30).clamp(1, 64) as i32) };
    }
}
