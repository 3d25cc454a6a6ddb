//! A scalar and an aggregate function in Rust, called from SQL: `cargo run --example user_functions`.

use std::sync::Arc;

use rddql::arrow::array::{Array, ArrayRef, AsArray, Float64Array, StringArray};
use rddql::arrow::datatypes::Float64Type;
use rddql::rdd::Failure;
use rddql::{Aggregate, Session, Type};

struct HarmonicMean;

impl Aggregate for HarmonicMean {
    /// How many values there are, and the sum of their inverses.
    type State = (u64, f64);

    fn add(&self, state: &mut (u64, f64), args: &[ArrayRef], row: usize) -> Result<(), Failure> {
        let values = args[0].as_primitive::<Float64Type>();
        if values.is_valid(row) { self.merge(state, (1, values.value(row).recip())) } else { Ok(()) }
    }

    fn merge(&self, state: &mut (u64, f64), later: (u64, f64)) -> Result<(), Failure> {
        *state = (state.0 + later.0, state.1 + later.1);
        Ok(())
    }

    fn finish(&self, states: Vec<(u64, f64)>) -> Result<ArrayRef, Failure> {
        Ok(Arc::new(Float64Array::from_iter(
            states.into_iter().map(|(count, sum)| (count > 0).then(|| count as f64 / sum)),
        )))
    }
}

fn main() -> Result<(), rddql::Error> {
    let session = Session::new()?;
    session.register_tpch(0.01)?;
    session.register_aggregate("harmonic_mean", &[Type::Float64], Type::Float64, HarmonicMean);
    session.register_function("initials", &[Type::Text], Type::Text, |args| {
        let initials = |name: &str| String::from_iter(name.split_whitespace().filter_map(|word| word.chars().next()));
        Ok(Arc::new(StringArray::from_iter(args[0].as_string_view().iter().map(|name| name.map(initials)))))
    });

    let query =
        session.sql("SELECT initials(p_container), harmonic_mean(p_size) FROM part GROUP BY 1 ORDER BY 1 LIMIT 5")?;
    for (container, size) in query.collect_as::<(String, f64)>()? {
        println!("{container}\t{size:.2}");
    }
    Ok(())
}
