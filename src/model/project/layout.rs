//! Recognizing a worktree by its path alone, from the places where people and tools usually put one.

use crate::platform::paths;

/// The folders inside a checkout that hold its worktrees.
const INNER_FOLDERS: [&str; 8] = [
    ".worktrees",
    ".worktree",
    ".trees",
    ".wt",
    ".conductor",
    ".claude/worktrees",
    ".gemini/worktrees",
    ".qwen/worktrees",
];
/// A folder beside the checkout `shop` holds its worktrees if its name is `shop` and one of these.
const SUFFIXES: [&str; 7] = ["__worktrees", "-worktrees", ".worktrees", "_worktrees", "-trees", "-wt", ".wt"];
/// The folders that hold the worktrees of many repositories, as `<repository>/<worktree>`.
const SHARED_FOLDERS: [&str; 5] = ["worktrees", ".worktrees", ".claude-worktrees", "wt", "conductor/workspaces"];
/// A worktree is often named after its branch, whose name may start with one of these and a slash.
const BRANCH_PREFIXES: [&str; 9] =
    ["feat", "feature", "fix", "bugfix", "hotfix", "chore", "refactor", "release", "review"];
/// Nearly every repository has one of these, so they tell nothing about where a session was.
pub const COMMON_BRANCHES: [&str; 6] = ["main", "master", "develop", "dev", "trunk", "HEAD"];

/// What a path says about the worktree that it is in.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Worktree {
    /// The worktree's top folder.
    pub root: String,
    pub owner: Owner,
}

/// What a path says about a worktree's repository.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Owner {
    /// The repository's main checkout is at this path.
    Checkout(String),
    /// The repository has this name, and its other worktrees are in the same `folder`.
    Named {
        name: String,
        folder: String,
    },
    Unknown,
}

impl Worktree {
    /// Returns the worktree that a comparable path seems to be in. `branch` is the branch that was checked out there.
    pub fn at(path: &str, branch: Option<&str>, home: &str) -> Option<Self> {
        // The outermost folder names the repository, even if one worktree lies in another.
        let mut worktree = folders_from_top(path).find_map(|folder| Self::in_folder(folder, path, branch, home))?;
        let rest = paths::below(path, &worktree.root)?;
        worktree.root = path[..path.len() - strip_inner_worktrees(rest, branch).len()].trim_end_matches('/').to_owned();
        Some(worktree)
    }

    fn in_folder(folder: &str, path: &str, branch: Option<&str>, home: &str) -> Option<Self> {
        let rest = paths::below(path, folder).filter(|rest| !rest.is_empty())?;
        let owned_by = |main: &str| Self {
            root: paths::join(folder, worktree_name(rest, branch)),
            owner: Owner::Checkout(main.to_owned()),
        };
        if let Some(main) = parent_of_any(folder, &INNER_FOLDERS).filter(|main| !is_home(main, home)) {
            return Some(owned_by(main));
        }
        if let Some(above) = parent_of_any(folder, &SHARED_FOLDERS) {
            let Some((first, others)) = rest.split_once('/') else {
                let is_in_checkout = folder.ends_with("/worktrees") && !is_home(above, home) && !above.contains("/.");
                let alone = Self { root: path.to_owned(), owner: Owner::Unknown };
                return Some(if is_in_checkout { owned_by(above) } else { alone });
            };
            let repository_folder = paths::join(folder, first);
            let root = paths::join(&repository_folder, worktree_name(others, branch));
            // Codex has them the other way around, as `<worktree>/<repository>`.
            let owner = if above.ends_with("/.codex") {
                let name = paths::name(&root).to_owned();
                Owner::Named { folder: format!("{folder}/*/{name}"), name }
            } else {
                Owner::Named { name: first.to_owned(), folder: repository_folder }
            };
            return Some(Self { root, owner });
        }
        let main = SUFFIXES.iter().find_map(|suffix| folder.strip_suffix(suffix))?;
        let has_name = !main.ends_with('/') && !paths::name(main).starts_with('.');
        has_name.then(|| owned_by(main))
    }
}

/// Takes a path that is relative to a checkout, and makes it relative to the innermost worktree that it leads into.
pub fn strip_inner_worktrees<'a>(relative: &'a str, branch: Option<&str>) -> &'a str {
    let mut rest = relative;
    while let Some(inside) = INNER_FOLDERS.iter().find_map(|folder| paths::below(rest, folder))
        && !inside.is_empty()
    {
        rest = paths::below(inside, worktree_name(inside, branch)).unwrap_or_default();
    }
    rest
}

/// Whether a folder is named after a branch, as a worktree usually is: `fix/cart`, `fix-cart`, `shop.fix-cart`, `cart`.
pub fn is_named_after(folder: &str, branch: &str) -> bool {
    if COMMON_BRANCHES.contains(&branch) {
        return false;
    }
    let is_among_namesakes =
        branch.split_once('/').is_some_and(|(first, _)| paths::name(paths::parent(folder)) == first);
    let before = folder.strip_suffix(paths::name(branch));
    is_among_namesakes || before.is_some_and(|before| before.ends_with(['/', '-', '.', '_']))
}

/// Returns what follows the name of the checkout `main` in the name of a folder beside it: `2` for `shop-2`.
pub fn suffix_beside<'a>(folder: &'a str, main: &str) -> Option<&'a str> {
    folder.strip_prefix(main)?.strip_prefix(['-', '.', '_']).filter(|suffix| !suffix.contains('/'))
}

/// Whether a folder is some user's home, or lies above all projects in another way.
pub fn is_home(folder: &str, home: &str) -> bool {
    let parent = paths::parent(folder);
    folder == home || matches!(folder, "" | "/" | "/root" | "/tmp") || parent == "/home" || parent.ends_with("/Users")
}

/// Returns the start of `rest` that is a worktree's name. It has slashes if the worktree is named after such a branch.
fn worktree_name<'a>(rest: &'a str, branch: Option<&str>) -> &'a str {
    if let Some(branch) = branch
        && paths::below(rest, branch).is_some()
    {
        return &rest[..branch.len()];
    }
    let first = rest.split('/').next().unwrap_or(rest);
    let is_prefix = BRANCH_PREFIXES.contains(&first) || branch.is_some_and(|it| paths::below(it, first).is_some());
    let end = rest.match_indices('/').nth(usize::from(is_prefix)).map_or(rest.len(), |(at, _)| at);
    &rest[..end]
}

fn folders_from_top(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(at, _)| &path[..at])
}

/// If a folder's path ends with one of these names, returns the path before that.
fn parent_of_any<'a>(folder: &'a str, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| folder.strip_suffix(name)?.strip_suffix('/'))
}
