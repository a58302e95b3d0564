//! A made-up history, bundled in the program. It lives in a temporary home, so it touches nothing of the user's.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;

use super::{ALL, Agent, HandoffMode, Launch, Profile, Registry, Resume, ResumeRequest, Scan, Source, Stamp};
use crate::model::session::{Call, Recorder, Relation, Request, SessionId, Time, Tokens, Turn, TurnKind, digest};
use crate::platform::environment::Environment;

const SCRIPT: &str = include_str!("../../assets/demo.toml");
/// How the script spells the home folder.
const HOME: &str = "/home/demo";

pub struct Demo {
    cache: TempDir,
}

impl Demo {
    pub fn create() -> Result<Self> {
        let cache = tempfile::Builder::new().prefix("everywhere-demo-").tempdir();
        Ok(Self { cache: cache.context("cannot create a temporary folder for the demo")? })
    }

    /// Keeps the user's settings, and nothing else.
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
        ]
        .into_iter();
        passed.fold(demo, |demo, name| demo.with(name, real.variable(name).unwrap_or_default()))
    }

    /// Stand-ins for the real agents, which read the script instead of a store.
    pub fn agents() -> Registry {
        static ACTORS: LazyLock<Vec<Actor>> = LazyLock::new(|| ALL.iter().map(|agent| Actor(*agent)).collect());
        static REGISTRY: LazyLock<Vec<&dyn Agent>> = LazyLock::new(|| ACTORS.iter().map(|actor| actor as _).collect());
        &REGISTRY
    }
}

#[derive(Deserialize)]
struct Script {
    session: Vec<Scene>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Scene {
    id: String,
    cli: String,
    title: Option<String>,
    project: String,
    branch: Option<String>,
    model: String,
    minutes_ago: i64,
    #[serde(default)]
    headless: bool,
    parent: Option<(Relation, String)>,
    turns: Vec<Line>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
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

static SCENES: LazyLock<Result<Script, toml::de::Error>> = LazyLock::new(|| toml::from_str(SCRIPT));
static START: LazyLock<Time> = LazyLock::new(Time::now);

struct Actor(&'static dyn Agent);

impl Agent for Actor {
    fn profile(&self) -> &Profile {
        self.0.profile()
    }

    fn folders(&self, _: &Environment) -> Vec<PathBuf> {
        vec![HOME.into()]
    }

    fn discover(&self, root: &Path, scan: &mut Scan) {
        match &*SCENES {
            // The config file may name real stores.
            _ if root != Path::new(HOME) => {}
            Ok(script) => {
                let scenes = script.session.iter().filter(|scene| scene.cli == self.profile().name);
                scenes.for_each(|scene| scan.add(scene.id.clone(), Stamp::default()));
            }
            Err(error) => scan.fail(root, error),
        }
    }

    fn watched(&self, _: &Path) -> Vec<(PathBuf, bool)> {
        Vec::new()
    }

    fn read(&self, _: &Path, source: &Source, recorder: &mut Recorder) -> Result<()> {
        const PACE: i64 = 47_000;
        let scene = SCENES.iter().flat_map(|script| &script.session).find(|scene| scene.id == source.key);
        let scene = scene.context("the demo has no such session")?;
        let about = recorder.about();
        about.native_id = scene.id.clone();
        about.project = Some(format!("{HOME}/{}", scene.project));
        about.name = scene.title.clone();
        about.branch = scene.branch.clone();
        about.headless = scene.headless;
        scene.parent.iter().for_each(|(relation, parent)| about.set_parent(parent, *relation));
        let start = START.plus_millis(-scene.minutes_ago * 60_000 - PACE * scene.turns.len() as i64);
        for (number, line) in scene.turns.iter().enumerate() {
            let time = Some(start.plus_millis(PACE * number as i64));
            let spoken = [
                (TurnKind::Prompt, &line.prompt),
                (TurnKind::Compaction, &line.compaction),
                (TurnKind::Notice, &line.notice),
            ];
            let spoken = spoken.into_iter().find_map(|(kind, text)| Some((kind, text.as_ref()?)));
            let (kind, text) = spoken.unwrap_or((TurnKind::Reply, &line.say));
            let turn = recorder.push(Turn::new(kind, time, text.trim_end()));
            recorder.think(turn, &line.think);
            if let Some(tool) = &line.tool {
                let call =
                    Call::new(format!("call_{number}"), tool, self.profile().tool_kind(tool), line.input.clone());
                recorder.call(turn, Call { subagent: line.subagent.as_deref().map(SessionId::of), ..call });
                recorder.result(&format!("call_{number}"), &line.output, line.failed);
            }
            if kind == TurnKind::Reply {
                let noise = digest(&line.say) % 400;
                let model = recorder.model(&scene.model);
                let cache_read = 14_000 + 1900 * number as u64;
                let tokens = Tokens {
                    input: 40 + noise,
                    output: 150 + line.say.len() as u64 / 3,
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
}

impl Resume for Actor {
    fn resume(&self, _: &ResumeRequest) -> Result<Launch> {
        bail!("a session of the demo cannot be resumed")
    }
}
