//! The RDD core against plain `Vec` and `HashMap` code, and its promises about how work is done.

mod files;
mod operations;
mod recovery;
mod work;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rddql_rdd::{Config, Context, Rdd, StageOutput};

fn context() -> Context {
    limited(usize::MAX)
}

fn limited(memory_limit: usize) -> Context {
    Context::new(Config { threads: 3, memory_limit, ..Config::default() }).unwrap()
}

/// `0..len` through a step that counts the elements which it computes.
fn counted(context: &Context, len: i64, partitions: usize) -> (Rdd<i64>, impl Fn() -> usize + use<>) {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let count = move |number| {
        counter.fetch_add(1, Relaxed);
        number
    };
    (context.range(0..len, partitions).map(count), move || calls.load(Relaxed))
}

fn shuffles<T: Send + 'static>(rdd: &Rdd<T>) -> usize {
    rdd.stages().0.iter().filter(|stage| matches!(stage.output, StageOutput::Shuffle(_))).count()
}

fn sorted<T: Ord>(elements: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut elements = Vec::from_iter(elements);
    elements.sort();
    elements
}
