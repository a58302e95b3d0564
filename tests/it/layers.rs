//! Imports run one way, in the order of the table in `docs/architecture.md`.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The folders of `src`, from the lowest layer to the highest.
fn layers() -> Vec<String> {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/architecture.md")).unwrap();
    let row = Regex::new(r"(?m-u)^\| `([a-z]+)/` \|").unwrap();
    row.captures_iter(&page).map(|found| found[1].to_owned()).collect()
}

fn sources(path: PathBuf) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| sources(entry.unwrap().path())).collect(),
        Err(_) if path.extension().is_some_and(|ending| ending == "rs") => vec![path],
        Err(_) => Vec::new(),
    }
}

#[test]
fn a_folder_imports_only_from_those_before_it() {
    let layers = layers();
    let src = Path::new(ROOT).join("src");
    let mut backwards = Vec::new();
    for (position, layer) in layers.iter().enumerate() {
        for file in sources(src.join(layer)) {
            let text = fs::read_to_string(&file).unwrap();
            for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
                let imports = |later: &String| {
                    line.contains(&format!("crate::{later}")) || line.contains(&format!("super::{later}::"))
                };
                // A group would hide its folders from this test.
                if layers[position + 1..].iter().any(imports) || line.contains("crate::{") {
                    backwards.push(format!("{}: {line}", file.display()));
                }
            }
        }
    }
    assert!(backwards.is_empty(), "{backwards:#?}");
}

#[test]
fn the_source_folder_holds_only_the_layers() {
    let entries = Path::new(ROOT).join("src").read_dir().unwrap();
    let mut found: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    let mut expected = layers();
    expected.extend(["lib.rs".to_owned(), "main.rs".to_owned()]);
    found.sort();
    expected.sort();
    assert_eq!(found, expected);
}
