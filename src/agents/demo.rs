//! A made-up history, bundled in the program. It lives in a temporary home, so it touches nothing of the user's.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

use super::{
    ALL, Activity, Agent, HandoffMode, Launch, LiveStatus, OpenSession, Profile, Quota, Registry, Resume,
    ResumeRequest, Scan, Source, Stamp, Status, TranscriptEnd,
};
use crate::model::session::{Call, Recorder, Relation, Request, SessionId, Time, Tokens, Turn, TurnKind, digest};
use crate::platform::environment::Environment;

const SCRIPT: &str = include_str!("../../assets/demo.toml");
/// How the script spells the home folder.
const HOME: &str = "/home/demo";

/// The temporary folder that holds the demo's index and data. It is deleted on drop.
pub struct Demo {
    cache: TempDir,
}

impl Demo {
    pub fn create() -> Result<Self> {
        let cache = tempfile::Builder::new().prefix("everywhere-demo-").tempdir();
        Ok(Self { cache: cache.context("cannot create a temporary folder for the demo")? })
    }

    /// Returns the demo's environment. Of the `real` one, it keeps only the config file and a few terminal variables.
    pub fn environment(&self, real: &Environment) -> Environment {
        let settings = real.config_file().ancestors().nth(2).map(Path::to_owned).unwrap_or_default();
        let mut demo = Environment::at(HOME).with("XDG_CONFIG_HOME", settings);
        demo.cwd = Path::new(HOME).join("code/shop");
        for name in ["XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "EVERYWHERE_MEMORY_REPO"] {
            demo = demo.with(name, self.cache.path());
        }
        let passed = [
            "NO_COLOR",
            "SSH_TTY",
            "PATH",
            "TMUX",
            "DISPLAY",
            "WAYLAND_DISPLAY",
            "COLORTERM",
            "EVERYWHERE_THEME",
            "EVERYWHERE_LIMIT",
        ];
        for name in passed {
            demo = demo.with(name, real.variable(name).unwrap_or_default());
        }
        demo
    }

    /// Returns stand-ins for the real agents, which read the script instead of a store.
    pub fn agents() -> Registry {
        static AGENTS: LazyLock<Vec<DemoAgent>> = LazyLock::new(|| ALL.iter().map(|agent| DemoAgent(*agent)).collect());
        static REGISTRY: LazyLock<Vec<&dyn Agent>> = LazyLock::new(|| AGENTS.iter().map(|agent| agent as _).collect());
        &REGISTRY
    }
}

#[derive(Deserialize)]
struct Script {
    session: Vec<ScriptedSession>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScriptedSession {
    id: String,
    cli: String,
    title: Option<String>,
    project: String,
    branch: Option<String>,
    model: String,
    minutes_ago: i64,
    #[serde(default)]
    headless: bool,
    status: Option<Status>,
    parent: Option<(Relation, String)>,
    turns: Vec<ScriptedTurn>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScriptedTurn {
    prompt: Option<String>,
    compaction: Option<String>,
    notice: Option<String>,
    #[serde(default)]
    think: String,
    #[serde(default)]
    say: String,
    tool: Option<String>,
    #[serde(default)]
    input: Value,
    #[serde(default)]
    output: String,
    #[serde(default)]
    failed: bool,
    subagent: Option<String>,
}

static PARSED_SCRIPT: LazyLock<Result<Script, toml::de::Error>> = LazyLock::new(|| toml::from_str(SCRIPT));
static START: LazyLock<Time> = LazyLock::new(Time::now);

/// An agent that has a real one's profile, and takes its sessions from the script.
struct DemoAgent(&'static dyn Agent);

impl DemoAgent {
    fn sessions(&self) -> impl Iterator<Item = &'static ScriptedSession> {
        PARSED_SCRIPT.iter().flat_map(|script| &script.session).filter(|scripted| scripted.cli == self.profile().name)
    }

    /// Returns when the session's limit resets, if it is at one.
    fn limit(&self, source: &Source) -> Option<Time> {
        const MILLIS_LEFT: i64 = 95 * 60_000;
        let scripted = self.sessions().find(|scripted| scripted.id == source.key)?;
        (scripted.status == Some(Status::Limited)).then(|| START.plus_millis(MILLIS_LEFT))
    }
}

impl Agent for DemoAgent {
    fn profile(&self) -> &Profile {
        self.0.profile()
    }

    fn folders(&self, _: &Environment) -> Vec<PathBuf> {
        vec![HOME.into()]
    }

    fn discover(&self, root: &Path, scan: &mut Scan) {
        // The config file may name real stores.
        if root != Path::new(HOME) {
            return;
        }
        match &*PARSED_SCRIPT {
            Ok(script) => {
                for scripted in script.session.iter().filter(|scripted| scripted.cli == self.profile().name) {
                    scan.add(scripted.id.clone(), Stamp::default());
                }
            }
            Err(error) => scan.fail(root, error),
        }
    }

    fn watched(&self, _: &Path) -> Vec<(PathBuf, bool)> {
        Vec::new()
    }

    fn read(&self, _: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
        const MILLIS_PER_TURN: i64 = 47_000;
        let scripted = self.sessions().find(|scripted| scripted.id == source.key);
        let scripted = scripted.context("the demo has no such session")?;
        let session = recorder.about();
        session.native_id = scripted.id.clone();
        session.project = Some(format!("{HOME}/{}", scripted.project));
        session.name = scripted.title.clone();
        session.branch = scripted.branch.clone();
        session.headless = scripted.headless;
        if let Some((relation, parent)) = &scripted.parent {
            session.set_parent(parent, *relation);
        }
        let start = START.plus_millis(-scripted.minutes_ago * 60_000 - MILLIS_PER_TURN * scripted.turns.len() as i64);
        for (number, step) in scripted.turns.iter().enumerate() {
            let time = Some(start.plus_millis(MILLIS_PER_TURN * number as i64));
            let special = [
                (TurnKind::Prompt, &step.prompt),
                (TurnKind::Compaction, &step.compaction),
                (TurnKind::Notice, &step.notice),
            ];
            let special = special.into_iter().find_map(|(kind, text)| Some((kind, text.as_ref()?)));
            let (kind, text) = special.unwrap_or((TurnKind::Reply, &step.say));
            let turn = recorder.push(Turn::new(kind, time, text.trim_end()));
            recorder.think(turn, &step.think);
            if let Some(tool) = &step.tool {
                let call =
                    Call::new(format!("call_{number}"), tool, self.profile().tool_kind(tool), step.input.clone());
                recorder.call(turn, Call { subagent: step.subagent.as_deref().map(SessionId::of), ..call });
                recorder.result(&format!("call_{number}"), &step.output, step.failed);
            }
            if kind == TurnKind::Reply {
                let noise = digest(&step.say) % 400;
                let model = recorder.model(&scripted.model);
                let cache_read = 14_000 + 1900 * number as u64;
                let tokens = Tokens {
                    input: 40 + noise,
                    output: 150 + step.say.len() as u64 / 3,
                    cache_read,
                    cache_write: 900 + noise,
                };
                recorder.request(Request { time, model, tokens, ..Request::default() });
            }
        }
        Ok(())
    }

    fn resumer(&self) -> Option<&dyn Resume> {
        Some(self)
    }

    /// The resume menu shows how each agent would take the conversation. The demo never carries that out.
    fn handoff(&self) -> Option<HandoffMode<'_>> {
        self.0.handoff()
    }

    fn live_status(&self) -> Option<&dyn LiveStatus> {
        Some(self)
    }
}

impl LiveStatus for DemoAgent {
    fn open_sessions(&self, root: &Path) -> Option<Vec<OpenSession>> {
        let is_open = |scripted: &&ScriptedSession| scripted.status.is_some_and(|status| status != Status::Limited);
        let open = self.sessions().filter(is_open).map(|scripted| OpenSession {
            native_id: scripted.id.clone(),
            status: scripted.status,
            ..OpenSession::default()
        });
        (root == Path::new(HOME)).then(|| open.collect())
    }

    fn transcript_end(&self, _: &Path, source: &Source) -> Option<TranscriptEnd> {
        let limit = self.limit(source).map(|time| Activity::Limited { resets_at: Some(time) });
        Some(TranscriptEnd { activity: limit.unwrap_or(Activity::Idle), time: None })
    }

    fn quotas(&self, _: &Path, source: &Source) -> Vec<Quota> {
        let used_up = |resets_at| Quota { used_percent: 100.0, window_minutes: Some(7 * 24 * 60), resets_at };
        Vec::from_iter(self.limit(source).map(used_up))
    }
}

impl Resume for DemoAgent {
    fn resume(&self, _: &ResumeRequest) -> Result<Launch> {
        bail!("a session of the demo cannot be resumed")
    }
}
