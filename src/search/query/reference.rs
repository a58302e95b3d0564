//! Commits and pull requests that a query names, with `commit:` and `pr:` or by pasting a hash or an address.

use super::lexer::Item;
use crate::model::session::PullRequest;
use crate::platform::environment::Environment;
use crate::search::Term;

/// Git abbreviates a hash to at least this many digits.
pub const SHORT_HASH_DIGITS: usize = 7;
/// The length of a SHA-256 hash.
const MAX_HASH_DIGITS: usize = 64;

/// A commit or a pull request.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reference {
    /// A hash of any length, or anything else that git takes for a revision.
    Commit(String),
    /// `repository` is in lowercase, and is the end of the repository's address, such as `acme/shop`.
    PullRequest { number: u64, repository: Option<String> },
}

/// One item of a query that names commits or pull requests.
#[derive(Debug, Clone)]
pub struct ReferenceFilter {
    /// A session must have to do with one of these.
    pub alternatives: Vec<Reference>,
    pub is_negated: bool,
    /// The text, if it had no `commit:` or `pr:` before it. It is searched for as usual if no session made it.
    pub pasted: Option<String>,
    /// Revisions are looked up in the checkout that the user is in.
    pub environment: Environment,
}

impl ReferenceFilter {
    /// Recognizes a hash, or the address of a commit or a pull request, among the words of a query.
    pub(super) fn pasted(item: &Item, environment: &Environment) -> Option<Self> {
        if item.is_negated || item.is_quoted {
            return None;
        }
        let text = item.text;
        let hash = hash_in_address(text).unwrap_or(text);
        // A word such as `defaced` has only hex digits too, but a hash nearly always has a decimal one.
        let reference = if is_hash(hash) && hash.len() >= SHORT_HASH_DIGITS && hash.contains(char::is_numeric) {
            Reference::commit(hash)
        } else {
            Reference::from_address(text)?
        };
        let pasted = Some(text.to_owned());
        Some(Self { alternatives: vec![reference], is_negated: false, pasted, environment: environment.clone() })
    }
}

impl Reference {
    /// Takes a revision, or the address of a commit.
    pub fn commit(text: &str) -> Self {
        Self::Commit(hash_in_address(text).unwrap_or(text).to_owned())
    }

    /// Parses `65`, `#65`, `acme/shop#65` or an address.
    pub fn pull_request(text: &str) -> Option<Self> {
        Self::from_address(text).or_else(|| {
            let (repository, number) = text.rsplit_once(['#', '!']).unwrap_or(("", text));
            let repository = Some(repository.to_lowercase()).filter(|name| !name.is_empty());
            Some(Self::PullRequest { number: number.parse().ok()?, repository })
        })
    }

    fn from_address(text: &str) -> Option<Self> {
        let pull_request = PullRequest::from_url(text)?;
        Some(Self::PullRequest { number: pull_request.number, repository: Some(repository_of(&pull_request)) })
    }
}

fn hash_in_address(text: &str) -> Option<&str> {
    let (_, rest) = text.strip_prefix("http")?.rsplit_once("/commit/").or_else(|| text.rsplit_once("/commits/"))?;
    rest.split(['/', '#', '?']).next().filter(|hash| is_hash(hash))
}

/// Returns the term that finds a commit's hash, however it is abbreviated. It is never respelled.
pub fn hash_term(hash: &str) -> Option<Term> {
    let mut term = Term::new(&hash[..hash.len().min(SHORT_HASH_DIGITS)])?;
    term.make_prefix();
    term.quoted = true;
    Some(term)
}

pub fn is_hash(text: &str) -> bool {
    (1..=MAX_HASH_DIGITS).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Returns the address of a pull request's repository, in lowercase and without its scheme.
pub fn repository_of(pull_request: &PullRequest) -> String {
    // The address ends with a word such as `pull`, and the number. GitLab has a `-` before them.
    let repository = pull_request.url.rsplitn(3, '/').last().unwrap_or_default().trim_end_matches("/-");
    repository.split_once("://").map_or(repository, |(_, rest)| rest).to_lowercase()
}
