//! Faults on purpose, to test that jobs recover from them.

use parking_lot::Mutex;

/// How often to fail a task with a transient error, and to lose a block that lineage can compute again.
#[derive(Clone, Copy, Debug)]
pub struct Faults {
    /// Seeds the choice of victims.
    pub seed: u64,
    /// The chance at each chunk that a step gives, and at each block that a task reads.
    pub probability: f64,
}

pub(crate) struct Injector(Option<(f64, Mutex<fastrand::Rng>)>);

impl Injector {
    pub fn new(faults: Option<Faults>) -> Self {
        Self(faults.map(|faults| (faults.probability, Mutex::new(fastrand::Rng::with_seed(faults.seed)))))
    }

    pub fn strikes(&self) -> bool {
        self.0.as_ref().is_some_and(|(probability, rng)| rng.lock().f64() < *probability)
    }
}
