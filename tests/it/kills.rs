//! Killing the commands that write, at random points. `EVERYWHERE_TEST_ROUNDS=200` is the long run.

use std::fs;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use everywhere::platform::files::DRAFT;
use serde_json::Value;

use crate::archive::files_in;
use crate::fixtures::Claude;
use crate::home::{Home, column, prompts};
use crate::populated_home::populated_home;
use crate::repo::{assert_sound, git, read};
use crate::rng::{self, Rng};
use crate::sync::converge;

const STORES: [&str; 5] = [".codex", ".gemini", ".copilot", ".qwen", ".kimi-code"];
const TARGETS: [&str; 5] = ["codex", "gemini", "copilot", "qwen", "kimi"];

/// Returns whether the command was still running.
pub fn kill_within(home: &Home, arguments: &[&str], span: Duration, rng: &mut Rng) -> bool {
    let mut child = home.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    std::thread::sleep(span * rng.below(1000) as u32 / 1000);
    child.kill().and_then(|()| child.wait()).unwrap().signal().is_some()
}

#[derive(Debug, Clone, Copy)]
enum Work {
    Indexing,
    SaveOutcome,
    Syncing,
    Archiving,
    HandOff,
}

struct Trial {
    /// The second machine only takes part in syncing.
    homes: [Home; 2],
    rng: Rng,
    sessions: usize,
}

impl Trial {
    /// A new session with words of its own in prose and in tool text.
    fn add_session(&mut self, home: usize) -> String {
        self.sessions += 1;
        let id = format!("s{:05}x", self.sessions);
        let home = &self.homes[home];
        let start = Claude::new(&id).within(&home.folder("shop")).prompt(format!("About prose{id}"));
        let output = |at| (0..200).map(|word| format!("tool{id} shared w{at}x{word}\n")).collect::<String>();
        (0..10).fold(start, |it, at| it.bash("make", &output(at))).reply("Done").write(home);
        id
    }

    /// Gives a command something to do, has `interrupt` run it, and checks what the next run makes of that.
    fn round(&mut self, work: Work, interrupt: &mut dyn FnMut(&Home, &[&str], &mut Rng)) {
        let id = self.add_session(0);
        match work {
            Work::Indexing => self.index(&id, interrupt),
            Work::SaveOutcome => {
                let home = &self.homes[0];
                home.text(&["index"]);
                interrupt(home, &["save", &id], &mut self.rng);
                assert!(read(&home.save(&id), "excerpts.md").contains(&id));
                assert_sound(&home.repo());
                assert!(files_in(home, "agent-memory").iter().all(|(path, _)| !path.to_string_lossy().contains(DRAFT)));
            }
            Work::Syncing => {
                let other = self.add_session(1);
                self.homes[0].save(&id);
                self.homes[1].save(&other);
                self.homes[1].text(&["sync"]);
                interrupt(&self.homes[0], &["sync"], &mut self.rng);
                converge(&self.homes);
                assert!(self.homes[0].listed(&[]).contains(&other) && self.homes[1].listed(&[]).contains(&id));
            }
            Work::Archiving => {
                let home = &self.homes[0];
                let before = files_in(home, ".claude/projects");
                interrupt(home, &["sweep"], &mut self.rng);
                assert_eq!(home.run(&["sweep"]).err, "");
                fs::remove_file(home.path.join(format!(".claude/projects/p/{id}.jsonl"))).unwrap();
                home.text(&["resume", &id, "--no-launch"]);
                assert!(files_in(home, ".claude/projects") == before, "{id} did not come back as it was");
            }
            Work::HandOff => self.hand_off(&id, interrupt),
        }
    }

    fn index(&mut self, id: &str, interrupt: &mut dyn FnMut(&Home, &[&str], &mut Rng)) {
        let home = &self.homes[0];
        let rebuild = ["index", "--rebuild"];
        match self.rng.below(3) {
            0 => interrupt(home, &rebuild, &mut self.rng),
            start => {
                match start {
                    1 => fs::remove_dir_all(home.path.join(".cache")).unwrap(),
                    _ => {
                        for (path, content) in files_in(home, ".claude/projects") {
                            fs::write(path, content).unwrap();
                        }
                    }
                }
                interrupt(home, &rebuild[..1], &mut self.rng);
            }
        }
        let answers = |script: &str| {
            let queries = [format!("tool{id}"), format!("prose{id}"), "shared in:output".into(), "w9x199".into()];
            let searches = queries.iter().map(|query| vec!["session", "search", query, "--limit", "0"]);
            let commands = searches.chain([vec!["session", "list", "--limit", "0"], vec!["stats"]]);
            let run = |command: Vec<&str>| home.run_after(script, &[&command[..], &["--format", "json"]].concat()).out;
            commands.map(run).collect::<Vec<_>>()
        };
        let recovered = answers("");
        let clean = answers("export XDG_CACHE_HOME=$HOME/clean");
        fs::remove_dir_all(home.path.join("clean")).unwrap();
        assert!(clean.iter().take(5).all(|answer| answer.contains(id)));
        assert_eq!(recovered, clean);
    }

    fn hand_off(&mut self, id: &str, interrupt: &mut dyn FnMut(&Home, &[&str], &mut Rng)) {
        let home = &self.homes[0];
        let target = TARGETS[self.rng.below(TARGETS.len())];
        let arguments = ["resume", id, "--cli", target, "--no-launch"];
        home.text(&["index"]);
        interrupt(home, &arguments, &mut self.rng);
        for (path, bytes) in STORES.iter().flat_map(|store| files_in(home, store)) {
            assert!(!path.to_string_lossy().contains(DRAFT) || cfg!(not(target_os = "linux")), "{path:?} is left");
            let mut values = serde_json::Deserializer::from_slice(&bytes).into_iter::<Value>();
            let is_json = path.extension().is_some_and(|it| it == "json" || it == "jsonl");
            assert!(!is_json || values.all(|value| value.is_ok()), "{path:?} is not whole");
        }
        home.text(&arguments);
        for member in column(&home.json(&["session", "lineage", id])["segments"], "id") {
            assert_eq!(prompts(&home.show(&member)), [format!("About prose{id}")]);
        }
    }
}

#[test]
fn after_a_kill_the_next_run_recovers_and_nothing_is_lost() {
    let homes = [populated_home(), Home::with_git()];
    for name in TARGETS {
        homes[0].install_echo(name);
    }
    homes[1].text(&["sync", "--remote", &homes[0].folder("remote.git")]);
    let mut trial = Trial { homes, rng: Rng::new(), sessions: 0 };
    for _ in 0..5 {
        trial.add_session(0);
    }
    let works = [Work::Indexing, Work::SaveOutcome, Work::Syncing, Work::Archiving, Work::HandOff];
    for work in works {
        // Kills are aimed by how long a whole run takes, so that they land inside one on any machine.
        let mut span = Duration::ZERO;
        let mut landed = 0;
        trial.round(work, &mut |home, arguments, _| {
            let started = Instant::now();
            home.text(arguments);
            span = started.elapsed();
        });
        while landed < rng::rounds(10) / works.len() {
            trial.round(work, &mut |home, arguments, rng| {
                let has_landed = kill_within(home, arguments, span, rng);
                landed += usize::from(has_landed);
                span = span.mul_f32(if has_landed { 1.05 } else { 0.8 });
            });
        }
        println!("{work:?}: {landed} kills, each within {span:.0?} of the start");
    }
    converge(&trial.homes);
    git(&trial.homes[0].path.join("remote.git"), &["fsck", "--strict", "--no-dangling"]);
}
