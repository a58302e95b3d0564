//! A seeded random number generator. Set `EVERYWHERE_TEST_SEED` to try another seed.

pub struct Rng(u64);

pub fn seed() -> u64 {
    std::env::var("EVERYWHERE_TEST_SEED").map_or(1, |seed| seed.parse().unwrap())
}

impl Rng {
    pub fn new() -> Self {
        Self(seed())
    }

    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % limit
    }
}

/// Returns how many rounds a randomized test runs. Set `EVERYWHERE_TEST_ROUNDS` for a longer run.
pub fn rounds(usual: usize) -> usize {
    std::env::var("EVERYWHERE_TEST_ROUNDS").map_or(usual, |rounds| rounds.parse().unwrap())
}
