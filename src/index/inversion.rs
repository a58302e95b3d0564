//! From the runs that each text uses, to the texts that have each word.

use super::segments::{Segment, SegmentBuilder};
use crate::model::session::words;

/// A folded word that a run stands for: the whole of it, or a part.
struct Spelling {
    /// Its first eight bytes, which settle most comparisons.
    head: u64,
    /// Its position among all spellings.
    number: u32,
}

/// `runs` has each run followed by a space. `texts` has the numbers of those that each text uses, in order of keys.
pub fn invert(runs: &str, texts: &[(i64, &[u32])]) -> Option<Segment> {
    let first_key = texts.first()?.0;
    // Where each spelling begins in `letters`, and where each run's spellings begin among those.
    let (mut letters, mut starts, mut firsts) = (String::with_capacity(runs.len() * 2), vec![0_u32], vec![0_u32]);
    words::for_each_run(runs, |run| {
        for_each_spelling(&runs[run], |word| {
            let start = letters.len();
            words::fold(word, &mut letters);
            starts.extend((letters.len() > start).then_some(letters.len() as u32));
        });
        firsts.push(starts.len() as u32 - 1);
    });
    let spelled = |number: u32| &letters[starts[number as usize] as usize..starts[number as usize + 1] as usize];
    let spellings_of = |run: u32| firsts[run as usize] as usize..firsts[run as usize + 1] as usize;
    let mut spellings: Vec<_> =
        (0..starts.len() as u32 - 1).map(|number| Spelling::new(spelled(number), number)).collect();
    spellings.sort_unstable_by_key(|spelling| spelling.head);
    for alike in spellings.chunk_by_mut(|a, b| a.head == b.head).filter(|alike| alike[0].is_long()) {
        alike.sort_unstable_by_key(|spelling| spelled(spelling.number));
    }

    // A counting sort. `slots` holds how often each spelling is used, and then the number of its word.
    let (mut counts, mut slots) = (vec![0_u32; firsts.len()], vec![0_u32; spellings.len()]);
    texts.iter().flat_map(|(_, uses)| *uses).for_each(|run| counts[*run as usize] += 1);
    (0..firsts.len() - 1).for_each(|run| slots[spellings_of(run as u32)].fill(counts[run]));
    let same =
        |a: &Spelling, b: &Spelling| a.head == b.head && (!a.is_long() || spelled(a.number) == spelled(b.number));
    let (mut distinct, mut ends, mut total) = (Vec::new(), Vec::new(), 0);
    for (word, alike) in spellings.chunk_by(same).enumerate() {
        distinct.push((alike[0].number, total));
        ends.push((total, u32::MAX));
        total += alike.iter().map(|it| std::mem::replace(&mut slots[it.number as usize], word as u32)).sum::<u32>();
    }
    drop(spellings);
    let mut postings = vec![0_u32; total as usize + 1];
    for (key, uses) in texts {
        let key = (key - first_key) as u32;
        for word in uses.iter().flat_map(|run| &slots[spellings_of(*run)]) {
            let (end, latest) = &mut ends[*word as usize];
            // A repeat lands in room that was counted for it, and is written over or left out.
            postings[*end as usize] = key;
            *end += u32::from(std::mem::replace(latest, key) != key);
        }
    }

    let mut segment = SegmentBuilder::new(texts.iter().map(|(key, _)| *key));
    for ((number, start), (end, _)) in distinct.into_iter().zip(ends) {
        let keys = postings[start as usize..end as usize].iter().map(|key| first_key + i64::from(*key));
        segment.add(spelled(number), keys);
    }
    Some(segment.finish())
}

impl Spelling {
    fn new(word: &str, number: u32) -> Self {
        let (mut head, length) = ([0; 8], word.len().min(8));
        head[..length].copy_from_slice(&word.as_bytes()[..length]);
        Self { head: u64::from_be_bytes(head), number }
    }

    fn is_long(&self) -> bool {
        self.head & 0xff != 0
    }
}

fn for_each_spelling(run: &str, mut visit: impl FnMut(&str)) {
    if words::is_simple(run.as_bytes()) {
        return visit(run);
    }
    let mut with_parts = |word: &str| {
        visit(word);
        words::for_each_part(word, |part| {
            if part.len() < word.len() {
                visit(&word[part]);
            }
        });
    };
    if run.is_ascii() { with_parts(run) } else { words::for_each_word(run, |word| with_parts(&run[word])) }
}
