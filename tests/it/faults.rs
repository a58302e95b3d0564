//! What the machine can do to any command: damage, a full disk, permissions, odd files, the clock and closed pipes.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use everywhere::model::session::Time;
use serde_json::json;

use crate::fixtures::Claude;
use crate::home::{Home, Outcome};
use crate::indexing::index_file;
use crate::populated_home::{CONFIG, QUESTIONS, RECORDS, all_commands, answers, diagnosis, parsed};
use crate::repo::{assert_sound, read};
use crate::rng::{self, Rng};
use crate::terminal::Terminal;

/// The command has to have ended by itself, without a panic. Returns its message if it failed.
#[track_caller]
fn failure(command: &[&str], Outcome { code, err, .. }: Outcome) -> Option<String> {
    assert!([0, 1, 3].contains(&code) && !err.contains("panicked"), "{command:?} gave {code}: {err}");
    (code != 0).then(|| format!("{}: {err}", command.join(" ")))
}

/// `doctor` fails in a home where no sweep has run.
fn populated_home() -> Home {
    let home = crate::populated_home::populated_home();
    home.text(&["sweep"]);
    home
}

fn failures(run: impl Fn(&[&str]) -> Outcome) -> Vec<String> {
    all_commands().filter_map(|command| failure(&command, run(&command))).collect()
}

fn record(home: &Home) -> String {
    let only = |folder: &Path| folder.read_dir().unwrap().next().unwrap().unwrap().path();
    let folder = only(&only(&home.path.join(RECORDS)).join("sessions"));
    folder.strip_prefix(&home.path).unwrap().to_str().unwrap().to_owned()
}

#[test]
fn a_ruined_index_is_rebuilt_by_any_command() {
    let home = populated_home();
    let index = index_file(&home);
    let sound = answers(&home);
    let damages: [fn(&mut Vec<u8>); 4] =
        [|bytes| bytes.fill(b'x'), |bytes| bytes[8192..].fill(7), |bytes| bytes.truncate(20_000), Vec::clear];
    let damage = |number: usize| {
        let mut bytes = fs::read(&index).unwrap();
        damages[number % damages.len()](&mut bytes);
        fs::write(&index, &bytes).unwrap();
        for extension in ["db-wal", "db-shm", "front"] {
            fs::write(index.with_extension(extension), &bytes).unwrap();
        }
    };
    for (number, command) in all_commands().enumerate() {
        damage(number);
        let answer = home.text(&command);
        assert!(sound.get(number).is_none_or(|sound| *sound == answer), "{command:?}: {answer}");
    }
    damage(1);
    Terminal::start(&home, &[]).shows("Why are shoppers");
}

#[test]
fn stray_bytes_in_the_index_break_no_command() {
    let home = populated_home();
    let mut rng = Rng::new();
    let sound = answers(&home);
    let index = index_file(&home);
    let whole = fs::read(&index).unwrap();
    // The first page is the schema, where SQLite notices any change.
    let used: Vec<usize> = (8192..whole.len()).filter(|offset| whole[*offset] != 0).collect();
    for command in all_commands().take(QUESTIONS.len()).cycle().take(rng::rounds(48)) {
        let mut bytes = whole.clone();
        for _ in 0..1 << rng.below(5) {
            bytes[used[rng.below(used.len())]] = rng.below(256) as u8;
        }
        fs::write(&index, bytes).unwrap();
        failure(&command, home.run(&command));
    }
    home.text(&["index", "--rebuild"]);
    assert_eq!(answers(&home), sound);
}

/// A cap on the size of files makes writes fail as a full disk does, and needs no mount.
#[test]
fn with_no_room_to_write_a_command_says_so_and_loses_nothing() {
    for blocks in [0, 1, 100] {
        let home = populated_home();
        crate::memory::session_in("first", &home.folder("shop")).prompt("And walruses?").write(&home);
        let failures = failures(|command| home.run_after(&format!("trap '' XFSZ; ulimit -f {blocks}"), command));
        assert!(!failures.is_empty());
        for failure in failures {
            assert!(failure.contains(home.path.to_str().unwrap()) || failure.contains("forget"), "{failure}");
        }
        assert_eq!(home.found("walruses cli:claude"), ["first"]);
        assert!(read(&home.save("first"), "excerpts.md").contains("shoppers"));
        home.text(&["sync"]);
        assert_sound(&home.repo());
    }
}

/// Root reads anything, unless it is started without these two capabilities.
fn run_unprivileged(home: &Home, arguments: &[&str]) -> Outcome {
    let mut command = home.command(arguments);
    #[cfg(target_os = "linux")]
    // SAFETY: system calls may be made between fork and exec.
    unsafe {
        command.pre_exec(|| {
            const DAC_OVERRIDE_AND_READ_SEARCH: [libc::c_ulong; 2] = [1, 2];
            for capability in DAC_OVERRIDE_AND_READ_SEARCH {
                libc::prctl(libc::PR_CAPBSET_DROP, capability);
            }
            Ok(())
        });
    }
    Outcome::of(&mut command)
}

#[test]
fn an_unreadable_folder_is_named_and_hides_no_other() {
    let home = populated_home();
    for folder in [".codex/sessions/2026", ".claude/projects/p/first", &record(&home), "agent-memory", ".cache"] {
        let set_mode = |mode| fs::set_permissions(home.path.join(folder), Permissions::from_mode(mode)).unwrap();
        set_mode(0);
        let failures = failures(|command| run_unprivileged(&home, command));
        let listed = run_unprivileged(&home, &["session", "list"]);
        let doctor = run_unprivileged(&home, &["doctor"]);
        set_mode(0o700);
        assert!(
            failures.iter().all(|failure| ["denied", "--undo", "doctor"].iter().any(|word| failure.contains(word))),
            "{folder}: {failures:#?}"
        );
        assert!(listed.out.contains("Tidy up") && listed.out.contains("Why are") || folder == ".cache", "{folder}");
        let said = doctor.out + &doctor.err;
        assert!(said.lines().any(|line| line.contains(folder) && line.contains("denied")), "{folder}: {said}");
    }
    home.text(&["sweep"]);
    assert_eq!(failures(|command| home.run(command)), [""; 0]);
}

#[test]
fn named_pipes_and_loops_of_links_in_stores_are_passed_over() {
    let home = populated_home();
    let sound = answers(&home);
    let pipes = [
        ".claude/projects/p/pipe.jsonl",
        ".claude/projects/p/first/subagents/agent-b.jsonl",
        ".claude/projects/p/first/tool-results/big.txt",
        ".codex/session_index.jsonl",
        ".codex/config.toml",
        ".gemini/projects.json",
        ".gemini/settings.json",
        ".gemini/tmp/p/chats/session-1.json",
        ".copilot/session-state/s/events.jsonl",
        ".local/share/opencode/opencode.db",
        ".vibe/config.toml",
        ".local/state/everywhere/capture.json",
        "agent-memory/global/note.md",
        "shop/.git",
    ];
    for name in pipes {
        home.pipe(name);
    }
    home.pipe(index_file(&home).with_extension("front").to_str().unwrap());
    for folder in [".claude/projects/p", ".claude/projects/p/first/subagents", ".codex/sessions/2026/03", RECORDS] {
        for (target, name) in [("..", "up"), (".", "here"), ("self.jsonl", "self.jsonl")] {
            symlink(target, home.path.join(folder).join(name)).unwrap();
        }
    }
    assert_eq!(answers(&home), sound);
    assert_eq!(failures(|command| home.run(command)), [""; 0]);
    Terminal::start(&home, &[]).shows("Why are shoppers");
}

#[test]
fn a_named_pipe_in_place_of_a_file_of_ours_is_named() {
    let home = populated_home();
    let [summary, meta] = ["summary.md", "meta.yaml"].map(|name| format!("{}/{name}", record(&home)));
    for name in [&summary, &meta, "agent-memory/INDEX.md", ".local/share/everywhere/setup.json", CONFIG] {
        let content = read(&home.path, name);
        home.pipe(name);
        let failures = failures(|command| home.run(command));
        let said = diagnosis(&home);
        let refusal = format!("{name}: it is not a regular file");
        assert!(
            failures.iter().all(|failure| failure.contains(&refusal) || failure.contains("--undo")),
            "{failures:#?}"
        );
        assert!(said.contains(&refusal) || name.ends_with("INDEX.md"), "{name}: {said}");
        fs::remove_file(home.path.join(name)).unwrap();
        home.write(name, content);
    }
}

#[test]
fn files_and_turns_from_the_future_hide_no_change() {
    let home = populated_home();
    let ahead = Claude::new("ahead").prompt("Walrus").with(json!({"timestamp": "2999-01-01T00:00:00Z"}));
    let future = SystemTime::now() + Duration::from_secs(1 << 30);
    let postdate = |path: &Path| File::open(path).unwrap().set_modified(future).unwrap();
    ahead.write(&home);
    for (path, _) in home.contents() {
        postdate(&path);
    }
    assert!(home.run(&["doctor"]).err.contains("sweeps: none has run since"));
    home.text(&["sweep"]);
    assert_eq!(failures(|command| home.run(command)), [""; 0]);
    postdate(&ahead.prompt("Marmoset").write(&home));
    assert_eq!(home.found("marmoset"), ["ahead"]);
}

#[test]
fn capture_goes_on_after_the_clock_is_set_back() {
    let home = crate::capture::set_up("capture.idle_minutes = 0");
    let next_year = Time::now().plus_millis(365 * 86_400_000);
    let setup = ".local/share/everywhere/setup.json";
    home.write(
        setup,
        crate::fixtures::merged(parsed(&read(&home.path, setup)), json!({"since": next_year})).to_string(),
    );
    let state = json!({"pauses": {"claude from a timer": [next_year, "quota"]}});
    home.write(".local/state/everywhere/capture.json", state.to_string());
    home.text(&["sweep"]);
    let session = crate::capture::session("a", 3, -60);
    session.write(&home);
    home.text(&["sweep"]);
    assert!(read(&home.path, &format!("{}/meta.yaml", record(&home))).contains("summarizer: \"claude"));
    let before = read(&home.path, &format!("{}/meta.yaml", record(&home)));
    session.prompt("Earlier, by the clock").with(json!({"timestamp": Time::now().precise()})).write(&home);
    home.text(&["sweep"]);
    assert_ne!(read(&home.path, &format!("{}/meta.yaml", record(&home))), before);
}

#[test]
fn closed_pipes_end_every_command_cleanly() {
    let home = populated_home();
    let closed = || std::io::pipe().unwrap().1;
    assert_eq!(failures(|command| Outcome::of(home.command(command).stdout(closed()))), [""; 0]);
    assert_eq!(failures(|command| Outcome::of(home.command(command).stdout(closed()).stderr(closed()))), [""; 0]);
}
