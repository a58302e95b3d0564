//! A session that is here only as a record, probably from another machine: finding its project's checkout, and making
//! its conversation fit that. A record is untrusted input, so no path in it is used without a check.

use std::path::{Path, PathBuf};

use crate::features::history::History;
use crate::index::{Catalog, Entry};
use crate::model::project::{Project, Remotes};
use crate::model::session::{Origin, Session, Turn, TurnKind, handoff, text};
use crate::platform::files;
use crate::storage::memory::Record;

/// The folders in which people usually keep their checkouts, relative to the home folder.
const USUAL_FOLDERS: [&str; 9] = ["", "code", "src", "dev", "projects", "Projects", "work", "repos", "git"];

/// Where the session ran, on the machine that saved it.
#[derive(Default)]
struct OriginalLocation {
    checkout: String,
    /// The session's directory, relative to the checkout. It is empty if the two are the same.
    subdirectory: String,
}

impl OriginalLocation {
    fn of(record: &Record) -> Option<Self> {
        let directory = record.meta.project_path()?;
        if let Some(checkout) = record.meta.project_root()
            && let Some(subdirectory) = directory.strip_prefix(&checkout).and_then(|rest| rest.strip_prefix('/'))
            && files::is_inside(subdirectory)
        {
            return Some(Self { checkout, subdirectory: subdirectory.to_owned() });
        }
        Some(Self { checkout: directory, subdirectory: String::new() })
    }
}

/// Finds the session's directory in a local checkout that has the session's remote.
///
/// It tries the current directory, then the directories of local sessions, then the usual folders for checkouts.
pub fn directory(history: &History, catalog: &Catalog, entry: &Entry) -> Option<PathBuf> {
    let environment = &history.environment;
    let remote = Remotes::load(&environment.home).identity(entry.about().remote.as_deref()?);
    let mut seen = foldhash::HashSet::default();
    let local = catalog.iter().filter(|it| it.origin != Origin::Record);
    let known =
        local.filter_map(|it| it.about().project.as_deref()).filter(|path| seen.insert(*path)).map(PathBuf::from);
    let original = OriginalLocation::of(&history.record(entry).unwrap_or_default()).unwrap_or_default();
    let names = [&remote, &original.checkout].map(|path| path.rsplit('/').next().filter(|name| files::is_inside(name)));
    let parents = USUAL_FOLDERS.iter().map(|folder| environment.home.join(folder)).chain([environment.cwd.clone()]);
    let usual = parents.flat_map(|parent| names.into_iter().flatten().map(move |name| parent.join(name)));
    let candidates = [environment.cwd.clone()].into_iter().chain(known).chain(usual).filter(|path| path.is_dir());
    let remotes = &entry.place.project.remotes;
    let is_same_repository =
        |project: &Project| project.remote().is_some_and(|own| own == remote || remotes.iter().any(|it| it == own));
    let checkout = candidates.into_iter().find_map(|path| {
        let project = Some(Project::containing(&path, environment)).filter(is_same_repository)?;
        checkout_of(&project, &path.canonicalize().ok()?)
    })?;
    let inside =
        checkout.join(&original.subdirectory).canonicalize().ok().filter(|it| it.starts_with(&checkout) && it.is_dir());
    Some(inside.unwrap_or(checkout))
}

/// The main checkout or the worktree that a directory is in.
fn checkout_of(project: &Project, directory: &Path) -> Option<PathBuf> {
    let around = project.checkouts().iter().filter(|checkout| directory.starts_with(checkout));
    around.max_by_key(|checkout| checkout.as_os_str().len()).cloned()
}

/// What the user should know before going on in `directory`, in sentences.
pub fn notices(entry: &Entry, directory: &Path) -> Vec<String> {
    let mut notices = Vec::new();
    if entry.origin != Origin::Record {
        return notices;
    }
    if entry.is_summary_only() {
        notices.push(
            "Only its summary is on this machine, so the hand-off is made from its summary, decisions, artifacts and \
             excerpts."
                .to_owned(),
        );
    }
    if let Some(there) = entry.about().branch.as_deref().filter(|branch| *branch != "HEAD")
        && let Some(here) = current_branch(directory)
        && there != here
    {
        let there = text::one_line(there, 80);
        notices.push(format!("The session was on the branch {there}, and this checkout is on {here}."));
    }
    notices
}

fn current_branch(directory: &Path) -> Option<String> {
    Some(git2::Repository::discover(directory).ok()?.head().ok()?.shorthand().ok()?.to_owned())
}

/// Prepares a session that was read from a record for a hand-off in `directory`.
///
/// If the record has no conversation, its summary is put in front of its excerpts. The paths of the other machine's
/// checkout are replaced by those of this machine's.
pub fn localize(history: &History, entry: &Entry, session: &mut Session, directory: &Path) {
    let record = history.record(entry).unwrap_or_default();
    if entry.is_summary_only() {
        let summary = record.texts.summary.trim();
        let decisions = record.texts.decisions.trim();
        let artifacts = record.texts.artifacts.trim();
        let recap = format!(
            "{}\n\n# Summary\n{summary}\n\n# Decisions\n{decisions}\n\n# Artifacts\n{artifacts}",
            handoff::RECAP
        );
        session.turns.insert(0, Turn::new(TurnKind::Prompt, entry.started, recap));
    }
    let Some(OriginalLocation { checkout: original_checkout, subdirectory }) = OriginalLocation::of(&record) else {
        return;
    };
    let local_checkout = if directory.ends_with(&subdirectory) {
        directory.ancestors().nth(Path::new(&subdirectory).components().count()).map(Path::to_owned)
    } else {
        checkout_of(&Project::containing(directory, &history.environment), directory)
    };
    let (there, here) = match &local_checkout {
        Some(checkout) => (original_checkout, checkout.as_path()),
        None => (format!("{original_checkout}/{subdirectory}"), directory),
    };
    let there = there.trim_end_matches('/');
    let here = here.to_string_lossy();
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
    let mut mapped = String::with_capacity(text.len());
    let mut done = 0;
    for (at, _) in text.match_indices(there) {
        let before = &text[..at];
        let after = &text[at + there.len()..];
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
