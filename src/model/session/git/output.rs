//! Reads what git, `gh` and the agents print about commits and pull requests.

use super::{Commit, PullRequest};

fn is_hash(word: &str) -> bool {
    (7..=64).contains(&word.len()) && word.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// Returns the commits that git reports in lines such as `[main (root-commit) 1a2b3c4] Add the cart`.
pub fn summaries(output: &str) -> Vec<Commit> {
    let summary = |line: &str| {
        // Gemini CLI and Qwen Code put a label before the first line.
        let line =
            ["Output: ", "Stdout: ", "stdout: "].iter().find_map(|label| line.strip_prefix(label)).unwrap_or(line);
        let (inside, subject) = line.strip_prefix('[')?.split_once("] ")?;
        let (head, hash) = inside.rsplit_once(' ').filter(|(_, hash)| is_hash(hash))?;
        // The words for a root commit and a detached HEAD are translated, and a branch's name has no space.
        let branch = head.split_once(" (").map_or(head, |(branch, _)| branch);
        Some(Commit {
            hash: Some(hash.to_owned()),
            subject: subject.trim().to_owned(),
            branch: (!branch.contains(' ')).then(|| branch.to_owned()),
            ..Commit::default()
        })
    };
    output.lines().filter_map(summary).collect()
}

/// Finds the hash of the commit with this subject in the output of `git log`, in its default format or on one line.
pub fn logged_hash<'a>(output: &'a str, subject: &str) -> Option<&'a str> {
    let mut heading = None;
    for line in output.lines().map(str::trim) {
        if let Some(rest) = line.strip_prefix("commit ") {
            heading = rest.split(' ').next().filter(|word| is_hash(word));
        }
        let Some(before) = line.strip_suffix(subject) else { continue };
        let hash = match before.trim_start_matches(['*', '|', ' ']).split_once(' ') {
            Some((first, decoration)) if decoration.is_empty() || decoration.starts_with('(') => Some(first),
            None if before.is_empty() => heading,
            _ => None,
        };
        if hash.is_some_and(is_hash) {
            return hash;
        }
    }
    None
}

/// Finds the hash that `git rev-parse HEAD` printed, or the new one in a push's `1a2b3c4..5d6e7f8  main -> main`. If
/// there are several, it is unclear which one is meant.
pub fn head_hash(output: &str) -> Option<&str> {
    let mut hashes = Vec::new();
    let mut is_push = false;
    for line in output.lines().map(str::trim) {
        // A fetch prints the same lines under "From".
        if line.starts_with("To ") || line.starts_with("From ") {
            is_push = line.starts_with("To ");
        }
        let range = line.trim_start_matches("+ ").split(' ').next().and_then(|range| range.rsplit_once(".."));
        let pushed = range.filter(|_| is_push && line.contains(" -> ")).map(|(_, new)| new);
        hashes.extend(Some(pushed.unwrap_or(line)).filter(|word| is_hash(word)));
    }
    let longest = hashes.iter().copied().max_by_key(|hash| hash.len())?;
    hashes.iter().all(|hash| longest.starts_with(hash)).then_some(longest)
}

/// Returns whether git or a hook refused a commit. The exit code may not tell, since a pipe hides it.
pub fn shows_refusal(output: &str, shows_status: bool) -> bool {
    const ERRORS: [&str; 5] = ["fatal: ", "error: ", "Aborting commit", "husky - ", "- hook id: "];
    const NOTHING_STAGED: [&str; 3] = ["nothing to commit", "nothing added to commit", "no changes added to commit"];
    output.lines().any(|line| {
        let starts_with_any = |prefixes: &[&str]| prefixes.iter().any(|prefix| line.starts_with(prefix));
        let is_error = starts_with_any(&ERRORS) && !line.contains("push") && !line.contains("upstream");
        is_error || (!shows_status && starts_with_any(&NOTHING_STAGED))
    })
}

/// Returns the pull requests that `gh` or `glab` created. Each prints the address at the end of a line.
pub fn created_pull_requests(output: &str) -> Vec<PullRequest> {
    let mut created = Vec::new();
    let mut previous = "";
    for line in output.lines() {
        // A push prints the address of an existing merge request, and so does a refusal to open a second one.
        if !line.starts_with("remote:") && !previous.contains("already exists") && !line.contains("already exists") {
            let address = line.split_whitespace().next_back().unwrap_or_default();
            created.extend(PullRequest::from_url(address).filter(|found| found.url == address));
        }
        previous = line;
    }
    created
}

/// Returns the pull request in the answer of an MCP tool, which is usually JSON with addresses of an API too.
pub fn answered_pull_request(output: &str) -> Option<PullRequest> {
    let words = output.split(|character: char| character.is_whitespace() || character == '"');
    words.filter(|word| !word.contains("/repos/")).find_map(PullRequest::from_url)
}

/// Returns the id under which a command goes on running, if the agent's tool returned before it ended.
pub fn background_job(output: &str) -> Option<&str> {
    const ANNOUNCEMENTS: [&str; 2] = ["Process running with session ID ", "Command running in background with ID: "];
    let id = output.lines().find_map(|line| ANNOUNCEMENTS.iter().find_map(|words| line.strip_prefix(words)))?;
    id.split(['.', ' ']).next()
}
