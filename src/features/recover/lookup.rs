//! Finds the file that a typed path means, and the sessions that touched it.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use anyhow::{Error, Result, anyhow, bail, ensure};

use super::Untouched;
use super::events::{self, file_name};
use crate::features::privacy::View;
use crate::index::{Entry, Facets};
use crate::model::session::absolute_path;
use crate::platform::{limits, paths};
use crate::search::Location;

/// How many of the files that an ambiguous path may mean are named.
const MAX_SUGGESTIONS: usize = 8;
/// Git looks this far into a file to tell whether it is binary.
const SNIFFED_BYTES: u64 = 8000;
const BINARY_EXTENSIONS: [&str; 12] =
    ["png", "jpg", "jpeg", "gif", "webp", "ico", "pdf", "zip", "gz", "wasm", "sqlite", "mp4"];

pub struct Target<'a> {
    pub typed: String,
    pub name: String,
    location: Location,
    /// The path as seen from the working directory, whether or not a session had a file there.
    here: Location,
    absolute: String,
    /// Whether sessions named a file of this name elsewhere, which may have come here with its folder.
    pub has_namesake: bool,
    hint: String,
    /// The sessions that named the file, and those that started them, with the one that ended last at the end.
    pub sessions: Vec<&'a Entry>,
}

/// A session's use of a path.
struct Mention<'a> {
    entry: &'a Entry,
    path: String,
    /// Whether a tool read or changed it. Otherwise it was only named, for example in a command.
    is_access: bool,
}

impl<'a> Target<'a> {
    pub fn find(view: &'a View<'a>, typed: &str) -> Result<Self> {
        ensure!(!typed.trim().is_empty(), "the path is empty; name the file to recover");
        let is_folder = typed.ends_with('/') || view.environment().resolve(typed).is_dir();
        ensure!(!is_folder, "{typed} is a folder; `everywhere session files` lists what sessions touched in it");
        let name = file_name(&paths::comparable(typed)).to_owned();
        let mut mentions = mentions(view, &[&name])?;
        let parse = |text: &str| Location::parse(text, view.environment()).with_checkouts_in(view.catalog());
        // The file is probably gone, so it is looked for in other projects only if this one never had it.
        let absolute = view.environment().resolve(&*paths::from_windows(typed));
        let absolute = absolute_path(None, &paths::comparable_path(&absolute));
        let here = parse(&absolute);
        let mut location = here.clone();
        let is_here = mentions.iter().any(|it| location.contains(it.entry, &it.path));
        if !is_here {
            location = parse(typed);
        }
        // The user may be in a copy of a project that nothing shows to be the same one.
        let namesake = mentions.iter().find(|it| it.is_access && location.has_same_relative_path(it.entry, &it.path));
        let hint = namesake.map(|it| format!(" in this project. Another one has {}", view.text(it.entry, &it.path)));
        let has_namesake = mentions.iter().any(|it| !location.contains(it.entry, &it.path));
        mentions.retain(|it| location.contains(it.entry, &it.path));
        if !is_here {
            ensure_one_file(view, typed, &mentions)?;
        }
        let sessions = sessions_of(view, &mentions);
        let hint = hint.unwrap_or_default();
        Ok(Self { typed: typed.to_owned(), name, location, here, absolute, has_namesake, hint, sessions })
    }

    /// Explains that no session has the file.
    pub fn untouched(&self, view: &View) -> Error {
        let untouched = Untouched { path: self.typed.clone(), hint: self.hint.clone() };
        self.binary_error(view).unwrap_or_else(|| untouched.into())
    }

    /// Returns whether the user is in a checkout, and a file that the typed path matched belongs to another project.
    pub fn is_foreign(&self, entry: &Entry, path: &str) -> bool {
        self.here.project().is_some_and(|project| {
            let is_in_checkout = project.checkouts().iter().any(|checkout| Path::new(path).starts_with(checkout));
            let is_in_repository = project.is(&entry.place.project) && entry.relative_path(path).is_some();
            !is_in_checkout && !is_in_repository && !self.here.contains(entry, path)
        })
    }

    /// If `path` is this file or a folder above it, returns what follows it in the file's path. The file may also be
    /// at one of its `former` paths.
    pub fn rest_after<'p>(&'p self, entry: &Entry, path: &str, former: &'p [String]) -> Vec<&'p str> {
        let tails = self.absolute.match_indices('/').map(|(at, _)| &self.absolute[at..]).chain([""]);
        let own = tails.filter(|tail| self.is(entry, &format!("{path}{tail}")));
        let others = former.iter().filter(|it| paths::below(it, path).is_some()).map(|it| &it[path.len()..]);
        own.chain(others).collect()
    }

    /// Returns whether a path that a session used is this file.
    pub fn is(&self, entry: &Entry, path: &str) -> bool {
        file_name(path) == self.name && self.location.contains(entry, path)
    }

    /// Returns the sessions that named this file, one at these other paths, or a folder above any of them.
    pub fn sessions_with(&self, view: &'a View<'a>, others: &[String]) -> Result<Vec<&'a Entry>> {
        let names = Vec::from_iter(others.iter().chain([&self.absolute]).flat_map(|path| path.split('/')));
        let mut mentions = mentions(view, &names)?;
        mentions.retain(|it| {
            let is_in_project = it.entry.relative_path(&it.path).is_some_and(|relative| !relative.is_empty());
            self.rest_after(it.entry, &it.path, others).iter().any(|rest| rest.is_empty() || is_in_project)
        });
        Ok(sessions_of(view, &mentions))
    }

    /// Explains why the sessions that named the file have no version of it.
    pub fn lacks_content(&self, view: &View) -> Error {
        let typed = &self.typed;
        self.binary_error(view).unwrap_or_else(|| anyhow!("sessions named {typed}, but none recorded any of its text"))
    }

    fn binary_error(&self, view: &View) -> Option<Error> {
        let mut start = Vec::new();
        if let Ok((file, _)) = limits::open(&view.environment().resolve(&self.typed)) {
            let _ = file.take(SNIFFED_BYTES).read_to_end(&mut start);
        }
        let extension = self.name.rsplit_once('.').map(|(_, extension)| extension.to_lowercase());
        let has_binary_name =
            !self.sessions.is_empty() && extension.is_some_and(|it| BINARY_EXTENSIONS.contains(&&*it));
        let is_binary = start.contains(&0) || has_binary_name;
        is_binary.then(|| anyhow!("{} is a binary file, and only text can be recovered", self.typed))
    }
}

/// Returns the uses of files with these names, as the index has them.
fn mentions<'a>(view: &'a View<'a>, names: &[&str]) -> Result<Vec<Mention<'a>>> {
    let entries = Vec::from_iter(view.catalog().iter());
    let mut mentions = Vec::new();
    view.history.index.each_detail(&entries, |entry, Facets { files, footprint, .. }| {
        let accessed = files.iter().map(|file| (&file.path, true));
        for (path, is_access) in accessed.chain(footprint.paths.iter().map(|path| (path, false))) {
            if names.contains(&file_name(&paths::comparable(path))) {
                mentions.push(Mention { entry, path: events::resolve(entry, path), is_access });
            }
        }
        Ok(())
    })?;
    Ok(mentions)
}

fn sessions_of<'a>(view: &'a View<'a>, mentions: &[Mention<'a>]) -> Vec<&'a Entry> {
    // A command of the top-level session, such as `git stash`, may undo what its sub-agent wrote.
    let mut sessions: Vec<&Entry> = mentions.iter().flat_map(|it| [it.entry, &view.catalog()[it.entry.root]]).collect();
    sessions.sort_by_key(|entry| (entry.ended, entry.row));
    sessions.dedup_by_key(|entry| entry.row);
    sessions
}

/// Refuses a relative path that names different files, so that their versions are not mixed.
fn ensure_one_file(view: &View, typed: &str, mentions: &[Mention]) -> Result<()> {
    let mut files = BTreeMap::new();
    for Mention { entry, path, .. } in mentions.iter().filter(|mention| mention.is_access) {
        let identity = match entry.relative_path(path) {
            Some(relative) => (entry.project_name(), relative),
            None => ("", path.clone()),
        };
        files.entry(identity).or_insert((entry, path));
    }
    if files.len() > 1 {
        let shown = files.values().take(MAX_SUGGESTIONS).map(|(entry, path)| format!("\n  {}", view.text(entry, path)));
        bail!("{typed} may mean {} files; give more of its path:{}", files.len(), shown.collect::<String>());
    }
    Ok(())
}
