//! Saying why a result ranks where it does.

use std::fmt;

use serde::Serialize;

use super::plan::{Candidate, Plan};
use crate::index::Field;

/// Why a session ranks where it does.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Explanation {
    /// Whether the session has the whole query as a phrase, which puts it before those that do not.
    phrase: bool,
    headless: bool,
    /// Whether a passage is so close in meaning that the session is a good match, whichever words it has.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    close_in_meaning: bool,
    /// A model is given no numbers, since they also count the matches inside the secrets of other sessions.
    #[serde(flatten)]
    score: Option<ScoreParts>,
    terms: Vec<TermExplanation>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
struct ScoreParts {
    score: f32,
    passages: f32,
    session: f32,
    tools: f32,
    title: f32,
    names: f32,
    /// This is present in a search by meaning.
    #[serde(skip_serializing_if = "Option::is_none")]
    meaning: Option<f32>,
    /// The cosine of the closest passage, if the session is embedded.
    #[serde(skip_serializing_if = "Option::is_none")]
    cosine: Option<f32>,
    period_factor: f32,
    project_factor: f32,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
struct TermExplanation {
    term: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    rarity: Option<f32>,
    /// How many passages have the term.
    #[serde(skip_serializing_if = "Option::is_none")]
    passages: Option<usize>,
    /// The kinds of text that have the term. There are none if the session lacks it.
    #[serde(rename = "in")]
    places: Vec<&'static str>,
}

impl Explanation {
    pub(super) fn new(plan: &Plan, candidate: &Candidate) -> Self {
        let shows_numbers = plan.mask.is_none();
        let mut terms = Vec::new();
        for (number, term) in plan.included.terms.iter().enumerate() {
            let found = plan.included.matches[number].get(&candidate.root).filter(|_| candidate.terms.contains(number));
            let mut places = Vec::new();
            if let Some(found) = found {
                let has = |field: &Field| found.places.iter().any(|place| place.field == *field);
                places.extend(Field::ALL.into_iter().filter(has).map(Field::name));
                places.extend((found.label > 0.0).then_some("name"));
            }
            terms.push(TermExplanation {
                term: term.text.clone(),
                rarity: shows_numbers.then(|| rounded(plan.scorer.rarities[number])),
                passages: shows_numbers.then(|| found.map_or(0, |found| found.passages.len())),
                places,
            });
        }
        let score = &candidate.score;
        let score = shows_numbers.then(|| ScoreParts {
            score: rounded(score.total()),
            passages: rounded(score.passages),
            session: rounded(score.session),
            tools: rounded(score.tools),
            title: rounded(score.title),
            names: rounded(score.labels),
            meaning: (!plan.query.similarities.is_empty()).then(|| rounded(score.meaning)),
            cosine: score.closeness.map(|closeness| rounded(closeness.best.max(0.0))),
            period_factor: rounded(score.period),
            project_factor: rounded(score.project),
        });
        Self {
            phrase: candidate.has_phrase,
            headless: plan.catalog[candidate.root].headless,
            close_in_meaning: candidate.score.is_close_in_meaning(),
            score,
            terms,
        }
    }
}

fn rounded(number: f32) -> f32 {
    (number.abs() * 100.0).round() / 100.0
}

/// Writes one line for each reason.
impl fmt::Display for Explanation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.phrase {
            writeln!(out, "has the query as a phrase, so it comes before sessions that do not")?;
        }
        if self.headless {
            writeln!(out, "is a headless run, so it comes after other sessions")?;
        }
        if self.close_in_meaning {
            writeln!(out, "has a passage that is close in meaning, so it is not a weak match")?;
        }
        if let Some(ScoreParts {
            score,
            passages,
            session,
            tools,
            title,
            names,
            meaning,
            cosine,
            period_factor,
            project_factor,
        }) = self.score
        {
            write!(
                out,
                "score {score} = passages {passages} + session {session} + tools {tools} + title {title} + names {names}"
            )?;
            match (meaning, cosine) {
                (Some(meaning), Some(cosine)) => write!(out, " + meaning {meaning} (cosine {cosine})")?,
                (Some(meaning), None) => write!(out, " + meaning {meaning} (estimated, since it is not embedded yet)")?,
                (None, _) => {}
            }
            for (factor, reason) in [(period_factor, "the period"), (project_factor, "the current project")] {
                if factor > 1.0 {
                    write!(out, ", times {factor} for {reason}")?;
                }
            }
            writeln!(out)?;
        }
        for TermExplanation { term, rarity, passages, places } in &self.terms {
            let rarity = rarity.map(|rarity| format!(" (rarity {rarity})")).unwrap_or_default();
            let places = if places.is_empty() { "missing".to_owned() } else { format!("in {}", places.join(", ")) };
            match passages {
                None | Some(0) => writeln!(out, "{term}{rarity}: {places}")?,
                Some(1) => writeln!(out, "{term}{rarity}: {places}; 1 passage")?,
                Some(count) => writeln!(out, "{term}{rarity}: {places}; {count} passages")?,
            }
        }
        Ok(())
    }
}
