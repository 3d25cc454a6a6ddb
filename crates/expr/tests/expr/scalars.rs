use arrow::array::UInt32Array;
use itertools::Itertools;
use rddql_expr::function::scalars;
use rddql_expr::{Batch, Column, Error, Evaluator, Expr, Field, Result, Type, Value};

use crate::samples;

const ROWS: usize = 24;

fn evaluate(expr: &Expr, fields: &[Field], batch: &Batch) -> Result<Vec<Value>> {
    let column = Evaluator::new([expr], fields)?.evaluate(batch)?.into_columns().remove(0);
    column.to_arrow(&expr.ty())?;
    column.values()
}

/// Each row gives alone, as constants, what it gives among others, flat or selected. Only bad data may fail.
fn check(expr: &Expr, fields: &[Field], random: &mut fastrand::Rng) {
    let columns = fields.iter().map(|field| samples::column(&field.ty, ROWS, random)).collect_vec();
    let (mut rows, mut expected) = (Vec::new(), Vec::new());
    for row in 0..ROWS {
        let constants = columns.iter().map(|column| Column::Constant { value: column.slice(row, 1).flat(), len: 1 });
        match evaluate(expr, fields, &Batch::new(constants.collect(), 1)) {
            Ok(values) => {
                rows.push(row as u32);
                expected.extend(values);
            }
            Err(Error::Data(_) | Error::Unsupported { .. }) if expr.can_fail() => {}
            Err(error) => panic!("{expr} of {fields:?}: {error}"),
        }
    }
    let selected = Batch::new(columns, ROWS).take(&UInt32Array::from(rows));
    for batch in [selected.compact(), selected] {
        let values = evaluate(expr, fields, &batch).unwrap_or_else(|error| panic!("{expr} of {fields:?}: {error}"));
        let is_same = values.iter().zip_eq(&expected).all(|(a, b)| a.compare(b).is_eq());
        assert!(is_same, "{expr} of {fields:?}: {values:?} against {expected:?}");
    }
}

#[test]
fn functions_do_not_depend_on_encodings_and_fail_only_if_they_say_so() {
    let mut random = fastrand::Rng::with_seed(1);
    for function in scalars().filter(|function| !function.volatile) {
        for types in samples::parameters(function.signature, &mut random) {
            let fields = samples::fields(&types);
            if let Ok(call) = Expr::call(function.name, samples::reads(&fields)) {
                check(&call, &fields, &mut random);
            }
        }
    }
}

#[test]
fn casts_do_not_depend_on_encodings_and_fail_only_if_they_say_so() {
    let mut random = fastrand::Rng::with_seed(2);
    let more = [Type::UInt8, Type::UInt64, Type::Decimal(38, 20), Type::Time, Type::TimestampNs, Type::TimestampTz];
    let types = samples::types().into_iter().chain(more).collect_vec();
    for (from, to) in types.iter().cartesian_product(&types) {
        let fields = samples::fields(std::slice::from_ref(from));
        let input = Expr::from(fields[0].clone());
        for cast in [input.clone().cast(to), input.try_cast(to)].into_iter().flatten() {
            check(&cast, &fields, &mut random);
        }
    }
}

#[test]
fn text_reads_back_as_the_value_that_it_came_from() {
    let mut random = fastrand::Rng::with_seed(3);
    for ty in samples::types() {
        let column = samples::column(&ty, 200, &mut random);
        let read = column.cast(&ty, &Type::Text, false).unwrap().cast(&Type::Text, &ty, false).unwrap();
        assert_eq!(read.values().unwrap(), column.values().unwrap(), "{ty}");
    }
}

#[test]
fn ordered_bytes_compare_as_values_do() {
    let mut random = fastrand::Rng::with_seed(4);
    for ty in samples::types() {
        let column = samples::column(&Type::list(ty), 60, &mut random);
        let (values, keys) = (column.values().unwrap(), column.ordered_bytes().unwrap());
        for (a, b) in (0..60).cartesian_product(0..60).filter(|&(a, b)| !values[a].is_null() && !values[b].is_null()) {
            assert_eq!(
                keys.value(a).cmp(keys.value(b)),
                values[a].compare(&values[b]),
                "{:?}",
                [&values[a], &values[b]]
            );
        }
    }
}
