//! Imports run one way, in the order of the table in `docs/architecture.md`.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The names in backticks between `start` and `end`, on each line of a file that has both.
fn listed(file: &str, start: &str, end: &str) -> Vec<String> {
    let text = fs::read_to_string(Path::new(ROOT).join(file)).unwrap();
    let rows = text.lines().filter_map(|line| Some(line.strip_prefix(start)?.split_once(end)?.0));
    rows.flat_map(|row| row.split('`').step_by(2)).filter(|name| !name.is_empty()).map(str::to_lowercase).collect()
}

fn order() -> Vec<String> {
    listed("docs/architecture.md", "| `", " |")
}

fn sources(path: PathBuf) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| sources(entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(Some(path).filter(|path| path.extension().is_some_and(|ending| ending == "rs"))),
    }
}

/// The top-level modules that some code names, in a module that is `depth` steps below the crate's root.
fn imports(code: &str, depth: usize) -> Vec<String> {
    let code: String =
        code.lines().filter(|line| !line.trim_start().starts_with("//")).flat_map(|it| [it, " "]).collect();
    let path = Regex::new(&format!(r"(?:crate::|(?:super::){{{depth}}})([a-z_]+|\{{[^;]*\}})")).unwrap();
    let below = Regex::new(r"(?-u)::(?:\w+|\{[\w:, *]*\})").unwrap();
    let groups = path.captures_iter(&code).map(|found| below.replace_all(&found[1], "").into_owned());
    groups.flat_map(|group| group.split(['{', '}', ',', ' ']).map(str::to_owned).collect::<Vec<_>>()).collect()
}

#[test]
fn a_module_imports_only_from_those_before_it() {
    let (order, src, mut backwards) = (order(), Path::new(ROOT).join("src"), Vec::new());
    for file in sources(src.clone()).iter().filter(|file| !file.ends_with("lib.rs") && !file.ends_with("main.rs")) {
        let name = file.strip_prefix(&src).unwrap().to_str().unwrap();
        let steps: Vec<&str> = name.trim_end_matches(".rs").trim_end_matches("/mod").split('/').collect();
        let at = order.iter().position(|module| module == steps[0]).expect("the table has every module");
        let later = imports(&fs::read_to_string(file).unwrap(), steps.len()).into_iter();
        backwards.extend(later.filter(|it| order[at + 1..].contains(it)).map(|it| format!("{name} imports {it}")));
    }
    assert!(backwards.is_empty(), "{backwards:#?}");
}

#[test]
fn the_library_lists_its_modules_in_the_same_order() {
    let program = ["tui", "mcp", "cli"].map(str::to_owned);
    assert_eq!([&listed("src/lib.rs", "//! - [`", "]:")[..], &program].concat(), order());
}
