#![no_main]

#[path = "../../it/checks/mod.rs"]
mod checks;

libfuzzer_sys::fuzz_target!(|text: &str| {
    everywhere::check_markdown(text);
    checks::exports::check(text);
});
