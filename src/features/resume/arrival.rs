//! A session that is here only as a record, probably from another machine: finding its project's checkout, and making
//! its conversation fit that. All that the record says is input, and names no folder that we would use unchecked.

use std::path::{Path, PathBuf};

use crate::features::history::History;
use crate::index::{Catalog, Entry};
use crate::model::project::{Project, remote_identity};
use crate::model::session::{Origin, Session, Turn, TurnKind, handoff, text};
use crate::platform::files;
use crate::storage::memory::Record;

/// Below the home folder, where people keep their checkouts.
const USUAL_FOLDERS: [&str; 9] = ["", "code", "src", "dev", "projects", "Projects", "work", "repos", "git"];

/// The checkout that the session was in, and the way from there to its directory.
fn place_there(record: &Record) -> Option<(String, String)> {
    let directory = record.meta.project_path()?;
    let within = record.meta.project_root().and_then(|root| {
        let below = directory.strip_prefix(&root)?.strip_prefix('/').filter(|below| files::is_inside(below))?;
        Some((root, below.to_owned()))
    });
    Some(within.unwrap_or((directory, String::new())))
}

/// The session's directory in a checkout that has its remote: the current one, or else one that is known or usual.
pub fn directory(history: &History, catalog: &Catalog, entry: &Entry) -> Option<PathBuf> {
    let (environment, remote) = (&history.environment, remote_identity(entry.about().remote.as_deref()?));
    let mut seen = foldhash::HashSet::default();
    let local = catalog.iter().filter(|it| it.origin != Origin::Record);
    let known =
        local.filter_map(|it| it.about().project.as_deref()).filter(|path| seen.insert(*path)).map(PathBuf::from);
    let (root, below) = place_there(&history.record(entry).unwrap_or_default()).unwrap_or_default();
    let names = [&remote, &root].map(|path| path.rsplit('/').next().filter(|name| files::is_inside(name)));
    let parents = USUAL_FOLDERS.iter().map(|folder| environment.home.join(folder)).chain([environment.cwd.clone()]);
    let usual = parents.flat_map(|parent| names.into_iter().flatten().map(move |name| parent.join(name)));
    let candidates = [environment.cwd.clone()].into_iter().chain(known).chain(usual).filter(|path| path.is_dir());
    let checkout = candidates.into_iter().find_map(|path| {
        let project = Some(Project::containing(&path, environment)).filter(|it| it.remote() == Some(&remote))?;
        checkout_of(&project, &path.canonicalize().ok()?)
    })?;
    let inside = checkout.join(below).canonicalize().ok().filter(|it| it.starts_with(&checkout) && it.is_dir());
    Some(inside.unwrap_or(checkout))
}

/// The main checkout or the worktree that a directory is in.
fn checkout_of(project: &Project, directory: &Path) -> Option<PathBuf> {
    let around = project.checkouts().iter().filter(|checkout| directory.starts_with(checkout));
    around.max_by_key(|checkout| checkout.as_os_str().len()).cloned()
}

/// What the user should know before going on in `directory`, in sentences.
pub fn notices(entry: &Entry, directory: &Path) -> Vec<String> {
    if entry.origin != Origin::Record {
        return Vec::new();
    }
    let summary = entry.is_summary_only().then_some(
        "Only its summary is on this machine, so the hand-off is made from its summary, decisions, artifacts and excerpts."
    );
    let here = || Some(git2::Repository::discover(directory).ok()?.head().ok()?.shorthand().ok()?.to_owned());
    let there = entry.about().branch.as_deref().filter(|branch| *branch != "HEAD");
    let branch = there.zip(here()).filter(|(there, here)| there != here).map(|(there, here)| {
        format!("The session was on the branch {}, and this checkout is on {here}.", text::one_line(there, 80))
    });
    summary.map(str::to_owned).into_iter().chain(branch).collect()
}

/// Puts what the record tells in front of its excerpts, if that is all there is, and maps its paths to `directory`.
pub fn settle(history: &History, entry: &Entry, session: &mut Session, directory: &Path) {
    let record = history.record(entry).unwrap_or_default();
    if entry.is_summary_only() {
        let summary = record.texts.summary.trim();
        let decisions = record.texts.decisions.trim();
        let artifacts = record.texts.artifacts.trim();
        let told = format!(
            "{}\n\n# Summary\n{summary}\n\n# Decisions\n{decisions}\n\n# Artifacts\n{artifacts}",
            handoff::RECAP
        );
        session.turns.insert(0, Turn::new(TurnKind::Prompt, entry.started, told));
    }
    let Some((root, below)) = place_there(&record) else { return };
    let checkout = checkout_of(&Project::containing(directory, &history.environment), directory);
    let above =
        directory.ancestors().nth(Path::new(&below).components().count()).filter(|_| directory.ends_with(&below));
    let (there, here) = match above.or(checkout.as_deref()) {
        Some(here) => (root, here),
        None => (format!("{root}/{below}"), directory),
    };
    let (there, here) = (there.trim_end_matches('/'), here.to_string_lossy());
    if there.len() < 2 || *there == *here {
        return;
    }
    let map = |text: &str| map_paths(text, there, &here);
    session.about.name = session.about.name.as_deref().map(map);
    for turn in &mut session.turns {
        turn.text = map(&turn.text);
        for call in &mut turn.calls {
            text::map_leaves(&mut call.input, &map);
            call.output = call.output.take().map(|body| map(&body.text()).as_str().into());
        }
    }
}

/// Replaces the folder `there` wherever a path starts with it.
fn map_paths(text: &str, there: &str, here: &str) -> String {
    let in_name = |character: char| character.is_alphanumeric() || "_-".contains(character);
    let (mut mapped, mut done) = (String::with_capacity(text.len()), 0);
    for (at, _) in text.match_indices(there) {
        let (before, after) = (&text[..at], &text[at + there.len()..]);
        // Text that was JSON has its line breaks as escapes.
        let starts = !before.ends_with(|it| in_name(it) || it == '.') || before.ends_with("\\n");
        if starts && !after.strip_prefix('.').unwrap_or(after).starts_with(in_name) {
            mapped.extend([&text[done..at], here]);
            done = at + there.len();
        }
    }
    mapped + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_folders_are_mapped() {
        let text = "cd /a/shop; cat /a/shop/x file:///a/shop/y /a/shop-2 /a/shop.git /b/a/shop in /a/shop.";
        let mapped = "cd /z; cat /z/x file:///z/y /a/shop-2 /a/shop.git /b/a/shop in /z.";
        assert_eq!(map_paths(text, "/a/shop", "/z"), mapped);
    }
}
