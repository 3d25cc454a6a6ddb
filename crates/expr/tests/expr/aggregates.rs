use itertools::Itertools;
use rddql_expr::aggregate::{Accumulator, GroupIds, Sliding, aggregates};
use rddql_expr::{AggregateCall, Column, Error, Expr, Result, SortKey, Type, Value};

use crate::samples;

const ROWS: usize = 60;

fn groups(ids: &[u32], count: usize) -> GroupIds<'_> {
    GroupIds { ids, count, covers_new_groups: false }
}

fn fed(call: &AggregateCall, ids: &[u32], count: usize, inputs: &[Column]) -> Result<Box<dyn Accumulator>> {
    let mut accumulator = call.accumulator();
    accumulator.update(groups(ids, count), inputs).map(|()| accumulator)
}

/// The result from the states of slices of the rows, merged in order.
fn in_parts(call: &AggregateCall, ids: &[u32], count: usize, inputs: &[Column]) -> Result<Column> {
    let (mut merged, all) = (call.accumulator(), (0..count as u32).collect_vec());
    merged.merge(groups(&all, count), &call.accumulator().state(count)?)?;
    for start in (0..ROWS).step_by(10) {
        let slices = inputs.iter().map(|input| input.slice(start, 10)).collect_vec();
        merged.merge(groups(&all, count), &fed(call, &ids[start..start + 10], count, &slices)?.state(count)?)?;
    }
    merged.finish(count)
}

fn is_close(a: &Value, b: &Value) -> bool {
    a.compare(b).is_eq()
        || matches!((a, b), (Value::Float(a), Value::Float(b)) if (a - b).abs() <= 1e-9 * (1.0 + a.abs()))
}

fn check(call: &AggregateCall, random: &mut fastrand::Rng) {
    let input = |input: &Expr| match input.ty() {
        // Infinities would make most statistics NaN, and so hide a wrong formula.
        Type::Float64 => Column::from_floats((0..ROWS).map(|_| random.f64() * 9.0).collect_vec(), None),
        ty => samples::column(&ty, ROWS, random),
    };
    let inputs = call.inputs().map(input).collect_vec();
    // The last of several groups has no rows.
    for count in [1, 4] {
        let ids = (0..ROWS).map(|_| random.u32(..(count as u32 - 1).max(1))).collect_vec();
        let whole = fed(call, &ids, count, &inputs).and_then(|accumulator| accumulator.finish(count));
        match (whole, in_parts(call, &ids, count, &inputs)) {
            (Ok(whole), Ok(parts)) => {
                whole.to_arrow(&call.ty).unwrap();
                let (whole, parts) = (whole.values().unwrap(), parts.values().unwrap());
                assert!(
                    whole.iter().zip_eq(&parts).all(|(a, b)| is_close(a, b)),
                    "{call}: {whole:?} against {parts:?}"
                );
                let of_nothing = if call.function.counts { Value::Int(0) } else { Value::Null };
                assert!(count == 1 || whole[count - 1] == of_nothing, "{call}: {whole:?}");
            }
            (Err(Error::Data(message)), _) | (_, Err(Error::Data(message))) if message.starts_with("overflow") => {}
            (whole, parts) => panic!("{call}: {whole:?} against {parts:?}"),
        }
    }
}

#[test]
fn merging_the_states_of_parts_gives_the_result_of_the_whole() {
    let mut random = fastrand::Rng::with_seed(5);
    let key = SortKey {
        expr: samples::reads(&samples::fields(&[Type::Text])).remove(0),
        descending: true,
        nulls_first: true,
    };
    for function in aggregates() {
        for types in samples::parameters(function.signature, &mut random) {
            let args = samples::reads(&samples::fields(&types));
            let with_constant = || AggregateCall::new(function.name, vec![args[0].clone(), Expr::text("0.3")]);
            let call = AggregateCall::new(function.name, args.clone()).or_else(|_| with_constant()).unwrap();
            check(&call, &mut random);
            check(&call.clone().ordered_by(vec![key.clone()]), &mut random);
            check(&AggregateCall { distinct: true, ..call }, &mut random);
        }
    }
}

#[test]
fn sliding_gives_what_each_frame_gives_alone() {
    let mut random = fastrand::Rng::with_seed(6);
    let calls = [
        ("median", None),
        ("quantile_cont", Some("-0.3")),
        ("quantile_disc", Some("0.9")),
        ("mode", None),
        ("count", None),
        ("sum", None),
        ("avg", None),
        ("mad", None),
        ("entropy", None),
    ];
    let mut tested = 0;
    for ((name, fraction), ty) in calls.into_iter().cartesian_product(samples::types()) {
        let args = samples::reads(&samples::fields(&[ty])).into_iter().chain(fraction.map(Expr::text)).collect();
        let call = AggregateCall::new(name, args).map(|call| AggregateCall { distinct: !call.is_holistic(), ..call });
        let Some(call) = call.ok().filter(AggregateCall::can_slide) else { continue };
        let values = samples::column(&call.args[0].ty(), ROWS, &mut random);
        let passed: arrow::buffer::BooleanBuffer = (0..ROWS).map(|_| random.u8(..5) > 0).collect();
        let frame =
            |_| (0..4).map(|_| random.usize(..=ROWS)).sorted().tuples().map(|(start, end)| start..end).collect_vec();
        let frames = (0..40).map(frame).chain([vec![0..0, 0..0]]).collect_vec();
        let alone = |frame: Vec<std::ops::Range<usize>>| {
            let rows = frame.iter().cloned().flatten().filter(|&row| passed.value(row));
            let rows = rows.map(|row| row as u32).collect_vec();
            let result = fed(&call, &vec![0; rows.len()], 1, &[values.take(&rows.into())]).and_then(|it| it.finish(1));
            // A total of the widest integers may overflow.
            let result = result.inspect_err(|error| assert!(error.to_string().contains("overflow"), "{error}")).ok()?;
            Some((frame, result.value(0).unwrap()))
        };
        let mut sliding = Sliding::new(&call, &values, Some(&passed)).unwrap();
        let (frames, expected): (Vec<_>, Vec<_>) = frames.into_iter().filter_map(alone).unzip();
        let results = sliding.over(frames.iter().map(|frame| frame.iter().cloned())).unwrap().values().unwrap();
        for (result, alone) in results.into_iter().zip_eq(expected) {
            assert!(is_close(&result, &alone), "{call}: {result:?} against {alone:?}");
        }
        tested += 1;
    }
    assert!(tested > 60);
}

fn of_one_group(name: &str, ty: Type, values: Column) -> Value {
    let call = AggregateCall::new(name, samples::reads(&samples::fields(&[ty]))).unwrap();
    fed(&call, &vec![0; values.len()], 1, &[values]).unwrap().finish(1).unwrap().value(0).unwrap()
}

#[test]
fn approximate_counts_are_close_at_every_size() {
    for size in [100i64, 200, 3000, 12_000, 200_000] {
        let values = Column::from_ints((0..size).chain(0..size).collect_vec(), None);
        let estimate = of_one_group("approx_count_distinct", Type::Int64, values).as_int().unwrap() as i64;
        assert!((estimate - size).abs() * 20 < size, "{estimate} for {size}");
    }
}

#[test]
fn variance_is_accurate_far_from_zero() {
    let values = Column::from_floats((0..3000).map(|row| 1e12 + f64::from(row % 3)).collect_vec(), None);
    assert!(is_close(&of_one_group("var_pop", Type::Float64, values), &Value::Float(2.0 / 3.0)));
}

#[test]
fn a_beaten_value_is_not_kept() {
    let call = AggregateCall::new("arg_max", samples::reads(&samples::fields(&[Type::Int64, Type::Int64]))).unwrap();
    let (mut accumulator, ids) = (call.accumulator(), (0..1000).collect_vec());
    for round in 0..100 {
        let values = Column::from_ints((0..1000i64).map(|id| id + round).collect_vec(), None);
        accumulator.update(groups(&ids, 1000), &[values.clone(), values]).unwrap();
    }
    assert!(accumulator.bytes() < 100_000);
    assert_eq!(accumulator.finish(1000).unwrap().value(7).unwrap(), Value::Int(106));
}
