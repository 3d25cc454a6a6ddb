//! Spark's RDD API for Rust values and plain closures. All of it is derived from the core that SQL lowers to.

mod accumulator;
mod actions;
mod elements;
mod files;
mod fold;
mod joins;
mod numeric;
mod ordered;
mod pair_index;
mod pairs;
mod partitions;
mod sampling;
mod sketch;
mod transformations;

pub use accumulator::Accumulator;
pub use elements::Elements;
pub use numeric::{Number, Stats};
pub use pairs::Key;
