#![no_main]

#[path = "../../it/checks/mod.rs"]
mod checks;

/// The browser is no part of the library, so its reader is compiled in here.
#[path = "../../../src/ui/tui"]
mod tui {
    pub mod reader;
    mod styled;
    mod theme;
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    tui::reader::checks::check(text);
    checks::exports::check(text);
});
