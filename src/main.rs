//! The `everywhere` program. All of it is in the library, under `ui`.

fn main() -> std::process::ExitCode {
    #[cfg(target_env = "gnu")]
    tune_allocator();
    everywhere::main()
}

/// glibc grows a thread's heap by one system call for each page, and hands it back as eagerly. It also reserves 64 MiB
/// for each thread that allocates, which `ulimit -v` counts as used.
#[cfg(target_env = "gnu")]
fn tune_allocator() {
    let cap = rustix::process::getrlimit(rustix::process::Resource::As).current;
    let arenas = cap.map(|cap| (libc::M_ARENA_MAX, (cap >> 30).clamp(1, 64) as i32));
    for (setting, value) in [(libc::M_TOP_PAD, 8 << 20), (libc::M_MMAP_THRESHOLD, 8 << 20)].into_iter().chain(arenas) {
        // SAFETY: it only sets a number, and there is no other thread yet.
        unsafe { libc::mallopt(setting, value) };
    }
}
