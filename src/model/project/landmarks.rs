//! The unusual paths in a checkout, such as `cmd/till/receipts`. Two checkouts that share several are probably of one
//! repository.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::model::session::{Session, digest};
use crate::platform::paths;

const MAX_PER_SESSION: usize = 12;
/// Unrelated repositories have folders with these names, so a path that has no other folder is not a landmark.
const COMMON_FOLDERS: &str = "__tests__ actions android api app apps assets auth backend bin build cli client cmd com \
    common components config configs context controllers core crates css data db dist doc docs e2e example examples \
    features fixtures frontend handlers helpers hooks include integration internal ios java js kotlin layouts lib libs \
    main middleware migrations models modules org packages pages pkg plans prisma public resources routes schemas \
    scripts server services shared spec src static store styles templates test tests tools types ui unit util utils \
    views web";

/// The digests of a few landmarks among the files that a session touched. Unused places are zero.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Landmarks([u32; MAX_PER_SESSION]);

impl Landmarks {
    /// Takes the shallowest ones, which other sessions are most likely to have too.
    pub fn of(session: &Session) -> Self {
        let mut landmarks = Self::default();
        let Some(directory) = session.about.project.as_deref().map(paths::comparable) else { return landmarks };
        let mut found = BTreeSet::new();
        for file in session.files() {
            if let Some(relative) = paths::below(&paths::comparable(&file.path), &directory) {
                found.extend(landmarks_on(relative).enumerate());
            }
        }
        for (place, (_, landmark)) in landmarks.0.iter_mut().zip(found) {
            *place = landmark;
        }
        landmarks
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.0.iter().copied().take_while(|landmark| *landmark != 0)
    }
}

/// Returns the digest of each landmark on the way to a file, which is given relative to its checkout.
pub fn landmarks_on(file: &str) -> impl Iterator<Item = u32> {
    // Tools put the same hidden folders and dependencies into every checkout.
    let is_own = !file.starts_with('.') && !file.starts_with("vendor/") && !file.contains("node_modules/");
    let is_common = |name: &str| COMMON_FOLDERS.split(' ').any(|common| common.eq_ignore_ascii_case(name));
    let folders = file.match_indices('/').map(|(at, _)| &file[..at]);
    let mut unusual = folders.skip_while(move |folder| is_common(paths::name(folder))).peekable();
    let has_landmarks = is_own && unusual.peek().is_some();
    unusual.chain([file]).filter(move |_| has_landmarks).map(|path| (digest(path) as u32).max(1))
}
