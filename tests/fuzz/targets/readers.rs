//! An input is the path of a file in the home folder `FUZZ_HOME`, a newline, and new content for that file.

#![no_main]

#[path = "../../it/checks/mod.rs"]
mod checks;

use std::sync::LazyLock;

use checks::readers::Stores;

static STORES: LazyLock<Stores> =
    LazyLock::new(|| Stores::in_home(std::env::var_os("FUZZ_HOME").expect("FUZZ_HOME is not set").as_ref()));

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut pieces = input.splitn(2, |byte| *byte == b'\n');
    let name = String::from_utf8_lossy(pieces.next().unwrap_or_default());
    if let Some(file) = STORES.files.iter().find(|file| file.as_os_str() == &*name) {
        STORES.check(file, pieces.next().unwrap_or_default());
    }
});
