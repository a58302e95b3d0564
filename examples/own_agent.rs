//! Adds an agent that keeps its chats as `~/.parrot/chats/*.txt`, and gets indexing, search and `doctor` for it.
//!
//! `cargo run --example own_agent` does so in a temporary home folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use everywhere::Sessions;
use everywhere::agents::{Agent, Profile, Scan, Source};
use everywhere::environment::Environment;
use everywhere::session::Recorder;

const PROFILE: Profile = Profile::new("parrot", "Parrot");

struct Parrot;

impl Agent for Parrot {
    fn profile(&self) -> &Profile {
        &PROFILE
    }

    fn folders(&self, environment: &Environment) -> Vec<PathBuf> {
        vec![environment.home.join(".parrot")]
    }

    fn discover(&self, root: &Path, scan: &mut Scan) {
        scan.add_files(root, "chats", |name| name.ends_with(".txt"));
    }

    fn read(&self, root: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
        let path = root.join(&source.key);
        let time = Some(path.metadata()?.modified()?.into());
        recorder.about().native_id = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        for line in fs::read_to_string(&path)?.lines() {
            match line.split_once(": ").unwrap_or_default() {
                ("you", text) => _ = recorder.prompt(time, text, 0),
                ("parrot", text) => {
                    let turn = recorder.reply(time);
                    recorder.say(turn, text);
                }
                (speaker, _) => recorder.unknown(speaker),
            }
        }
        Ok(())
    }
}

fn report() -> Result<String> {
    let home = tempfile::tempdir()?;
    let chat = "you: What do parrots eat?\nparrot: Mostly crackers.\ncat: Meow.\n";
    fs::create_dir_all(home.path().join(".parrot/chats"))?;
    fs::write(home.path().join(".parrot/chats/lunch.txt"), chat)?;

    let sessions = Sessions::with_agents(Environment::at(home.path()), &[&Parrot])?;
    let mut lines: Vec<String> =
        sessions.list().map(|entry| format!("list: {} {}", entry.cli(), entry.title)).collect();
    for (_, hits) in sessions.search("crackers", 10)? {
        lines.extend(hits.iter().map(|hit| format!("search: {}", hit.snippet)));
    }
    lines.push(format!("read: {} turns", sessions.read("lunch")?.turns.len()));
    lines.extend(sessions.doctor(Some("parrot"))?.iter().map(|it| format!("doctor: unknown {:?}", it.unknown_records)));
    Ok(lines.join("\n"))
}

fn main() -> Result<()> {
    println!("{}", report()?);
    Ok(())
}

#[test]
fn the_new_agent_is_listed_searched_read_and_examined() -> Result<()> {
    let expected =
        "list: parrot What do parrots eat?\nsearch: Mostly crackers.\nread: 2 turns\ndoctor: unknown {\"cat\": 1}";
    assert_eq!(report()?, expected);
    Ok(())
}

#[test]
fn a_search_says_how_it_changed_the_query_and_a_wrong_id_has_its_own_error() -> Result<()> {
    let home = tempfile::tempdir()?;
    fs::create_dir_all(home.path().join(".parrot/chats"))?;
    fs::write(home.path().join(".parrot/chats/lunch.txt"), "you: Any crackers?\n")?;
    let sessions = Sessions::with_agents(Environment::at(home.path()), &[&Parrot])?;

    let results = sessions.search("crackres ", 10)?;
    assert_eq!(results.matches.len(), 1);
    assert!(results.notes[0].contains("\"crackers\""), "{:?}", results.notes);
    assert!(matches!(sessions.read("dinner"), Err(everywhere::Error::UnknownSession(_))));
    Ok(())
}
