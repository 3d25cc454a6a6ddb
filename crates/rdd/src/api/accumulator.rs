//! Totals that tasks add to on the side.

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::Context;
use crate::attempt::{Attempt, Effect};

/// A value that tasks add to and the caller reads. Clones are the same one.
///
/// What a task adds counts when the task succeeds, so it counts once however often the task is tried or its output is
/// computed again after a loss. A second action that computes the same elements adds again.
///
/// ```
/// # let context = rddql_rdd::Context::new(Default::default())?;
/// let odd = context.long_accumulator();
/// context.range(0..10, 3).foreach(|n| odd.add(n % 2))?;
/// assert_eq!(odd.value(), 5);
/// # Ok::<(), rddql_rdd::Error>(())
/// ```
pub struct Accumulator<T>(Arc<Shared<T>>);

impl<T> Clone for Accumulator<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

type Merge<T> = dyn Fn(&mut T, T) + Send + Sync;

struct Shared<T> {
    total: Mutex<T>,
    merge: Box<Merge<T>>,
}

/// What one attempt has added.
struct Added<T> {
    to: Accumulator<T>,
    value: T,
}

impl<T: Send + 'static> Effect for Added<T> {
    fn commit(self: Box<Self>) {
        (self.to.0.merge)(&mut self.to.0.total.lock(), self.value);
    }
}

impl<T: Send + 'static> Accumulator<T> {
    /// Adds to the total.
    pub fn add(&self, value: T) {
        Attempt::with_effects(|effects| {
            let Some(effects) = effects else { return (self.0.merge)(&mut self.0.total.lock(), value) };
            let mut added =
                effects.iter_mut().filter_map(|effect| (&mut **effect as &mut dyn Any).downcast_mut::<Added<T>>());
            match added.find(|added| Arc::ptr_eq(&added.to.0, &self.0)) {
                Some(added) => (self.0.merge)(&mut added.value, value),
                None => effects.push(Box::new(Added { to: self.clone(), value })),
            }
        });
    }

    /// The total of the tasks that have finished.
    pub fn value(&self) -> T
    where
        T: Clone,
    {
        self.0.total.lock().clone()
    }
}

impl Context {
    /// An accumulator that starts at `zero`. The order in which tasks' values are merged varies.
    pub fn accumulator<T>(&self, zero: T, merge: impl Fn(&mut T, T) + Send + Sync + 'static) -> Accumulator<T> {
        Accumulator(Arc::new(Shared { total: Mutex::new(zero), merge: Box::new(merge) }))
    }

    /// A sum of integers.
    pub fn long_accumulator(&self) -> Accumulator<i64> {
        self.accumulator(0, |total, value| *total += value)
    }

    /// A sum of floats.
    pub fn double_accumulator(&self) -> Accumulator<f64> {
        self.accumulator(0.0, |total, value| *total += value)
    }

    /// A list that tasks append to.
    pub fn collection_accumulator<T: 'static>(&self) -> Accumulator<Vec<T>> {
        self.accumulator(Vec::new(), Vec::extend)
    }
}
