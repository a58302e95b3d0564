//! A scratch home folder, and running the program in it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_everywhere");

pub struct Home {
    _folder: TempDir,
    pub path: PathBuf,
    pub cwd: PathBuf,
    pub variables: Vec<(&'static str, PathBuf)>,
}

pub struct Outcome {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Outcome {
    /// Runs a command. If a signal ends it, the code is that signal's number, negated.
    pub fn of(command: &mut Command) -> Self {
        let done = command.output().unwrap();
        let out = String::from_utf8(done.stdout).unwrap();
        let err = String::from_utf8(done.stderr).unwrap();
        Self { code: done.status.code().or(done.status.signal().map(|signal| -signal)).unwrap(), out, err }
    }
}

impl Home {
    /// Creates an empty home. No agent is on its `PATH`, whatever the machine has installed.
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().canonicalize().unwrap();
        let variables = vec![("HOME", path.clone()), ("PATH", path.join("bin")), ("TZ", "UTC".into())];
        Self { _folder: folder, cwd: path.clone(), path, variables }
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub fn write_lines(&self, name: &str, records: &[Value]) -> PathBuf {
        self.write(name, records.iter().map(|record| format!("{record}\n")).collect::<String>())
    }

    pub fn folder(&self, name: &str) -> String {
        fs::create_dir_all(self.path.join(name)).unwrap();
        self.path.join(name).to_str().unwrap().to_owned()
    }

    /// Puts a named pipe at a path, in place of any file.
    pub fn pipe(&self, name: &str) {
        let path = self.write(name, "");
        fs::remove_file(&path).unwrap();
        assert!(Command::new("mkfifo").arg(path).status().unwrap().success());
    }

    /// Puts a shell script on `PATH`.
    pub fn install(&self, name: &str, script: &str) {
        let path = self.write(&format!("bin/{name}"), format!("#!/bin/sh\nPATH=/usr/bin:/bin\n{script}\n"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Installs a fake program that prints its name, working directory and arguments.
    pub fn install_echo(&self, name: &str) {
        self.install(name, &format!("echo \"{name} ran in $(pwd) with $*\""));
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.start(PROGRAM, arguments)
    }

    fn start(&self, program: &str, arguments: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(arguments).env_clear().envs(self.variables.clone()).current_dir(&self.cwd);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }

    /// Runs the program from a shell that has first run `script`.
    pub fn run_after(&self, script: &str, arguments: &[&str]) -> Outcome {
        let mut shell = self.start("/bin/sh", &["-c", &format!("{script}\nexec \"$0\" \"$@\""), PROGRAM]);
        Outcome::of(shell.args(arguments))
    }

    #[track_caller]
    pub fn text(&self, arguments: &[&str]) -> String {
        let outcome = self.run(arguments);
        assert_eq!(outcome.code, 0, "{arguments:?}: {}", outcome.err);
        outcome.out
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&self.text(&[arguments, &["--format", "json"]].concat())).unwrap()
    }

    #[track_caller]
    pub fn show(&self, id: &str) -> Value {
        self.json(&["session", "show", id])
    }

    #[track_caller]
    pub fn listed(&self, arguments: &[&str]) -> Vec<String> {
        column(&self.json(&[&["session", "list", "--limit", "0"], arguments].concat()), "native_id")
    }

    #[track_caller]
    pub fn found(&self, query: &str) -> Vec<String> {
        column(&self.json(&["session", "search", query]), "native_id")
    }

    #[track_caller]
    pub fn doctor(&self, agent: &str) -> Value {
        self.json(&["doctor", "--cli", agent])[0].clone()
    }

    /// Every file outside the cache, with its content.
    pub fn contents(&self) -> Vec<(PathBuf, Vec<u8>)> {
        fn visit(path: &Path, all: &mut Vec<(PathBuf, Vec<u8>)>) {
            all.push((path.to_owned(), if path.is_file() { fs::read(path).unwrap_or_default() } else { Vec::new() }));
            let entries = path.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path());
            for entry in entries.filter(|path| !path.ends_with(".cache")) {
                visit(&entry, all);
            }
        }
        let mut all = Vec::new();
        visit(&self.path, &mut all);
        all.sort();
        all
    }
}

pub fn column(items: &Value, field: &str) -> Vec<String> {
    items.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap_or_default().to_owned()).collect()
}

fn turns(session: &Value) -> impl Iterator<Item = &Value> {
    session["turns"].as_array().unwrap().iter()
}

pub fn prompts(session: &Value) -> Vec<&str> {
    let is_prompt =
        |turn: &&Value| turn["role"] == "user" && (turn["subtype"].is_null() || turn["subtype"] == "slash-command");
    turns(session).filter(is_prompt).map(|turn| turn["content"].as_str().unwrap()).collect()
}

pub fn calls(session: &Value) -> Vec<&Value> {
    turns(session).filter_map(|turn| turn["tool_calls"].as_array()).flatten().collect()
}

/// Input, output, cache read and cache write.
pub fn tokens(session: &Value) -> [u64; 4] {
    ["input", "output", "cache_read", "cache_write"]
        .map(|kind| session["metadata"][format!("usage.tokens.{kind}")].as_u64().unwrap())
}

/// Whether each call failed.
pub fn failures(session: &Value) -> Vec<bool> {
    calls(session).iter().map(|call| call["failed"] == true).collect()
}
