//! The installed release of OpenCode, and the commands that differ between releases.

use std::path::Path;

use serde_json::Value;

use super::{PROFILE, upgrade};
use crate::agents::support::{program, sqlite};
use crate::agents::{NotResumable, Preparation};
use crate::platform::environment::Environment;

pub const NEEDS_V2: NotResumable = NotResumable("this session is from OpenCode 2, and the installed OpenCode is older");

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Release {
    /// A release before 1.2, which has no database.
    Files,
    V1,
    V2,
}

impl Release {
    /// Asks the program for its version. A development build has none, so then the tables of its `database` tell.
    pub fn installed(environment: &Environment, database: &Path) -> Self {
        let version = environment.program(PROFILE.program).and_then(|path| program::version(&path));
        let numbers: Vec<u32> = version.unwrap_or_default().split('.').map_while(|part| part.parse().ok()).collect();
        let has_v2_tables = || sqlite::open(database).and_then(|it| it.table_exists(None, "session_v2"));
        match numbers[..] {
            [(2..), ..] => Self::V2,
            [1, (2..), ..] => Self::V1,
            [0, (1..), ..] | [1, ..] if !database.exists() => Self::Files,
            [1, ..] => Self::V1,
            _ if has_v2_tables().unwrap_or(false) => Self::V2,
            _ => Self::V1,
        }
    }

    /// Returns the run that adds a session in the format of 1.x, which the database must not have yet.
    pub fn import_v1(self, session: &Value) -> Preparation {
        if self == Self::V2 {
            return import_v2(&upgrade::session(session));
        }
        let id = session["info"]["id"].as_str().unwrap_or_default();
        Preparation {
            arguments: vec!["import".to_owned()],
            file: Some(session.to_string().into_bytes()),
            // An import that fails halfway leaves a listed session.
            undo: ["session", "delete", id].map(str::to_owned).into(),
        }
    }

    /// Makes a run use the store that its variables name. OpenCode 2 would ask its background service, which keeps to
    /// the store that it was started with.
    pub fn leave_service(self, arguments: &mut Vec<String>) {
        if self == Self::V2 {
            arguments.push("--standalone".to_owned());
        }
    }
}

/// Returns the run that adds a session in the format of OpenCode 2. It adds all or nothing.
pub fn import_v2(session: &Value) -> Preparation {
    let arguments = ["session", "import"].map(str::to_owned).into();
    Preparation { arguments, file: Some(session.to_string().into_bytes()), undo: Vec::new() }
}
