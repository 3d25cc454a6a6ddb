//! Ordinary and extreme values of every kind of type, and the arguments that each function accepts.

use std::iter::repeat_n;

use itertools::Itertools;
use rddql_expr::function::Signature;
use rddql_expr::{Column, ColumnId, Expr, Field, Type, Value};

pub fn types() -> Vec<Type> {
    use Type::*;
    let pair = Struct([("a".into(), Int8), ("b".into(), Text)].into());
    let flat = [Bool, Int32, Int64, Int128, Float64, Decimal(9, 3), Text, Binary, Date, Timestamp, Interval];
    flat.into_iter()
        .chain([Type::list(Int32), Type::list(pair.clone()), Map(Text.into(), Int32.into()), pair])
        .collect()
}

/// One of the values that are likeliest to find a fault, or NULL.
pub fn value(ty: &Type, random: &mut fastrand::Rng) -> Value {
    let texts = ["", "a", "a\0", "añé, 日本語 and a tail", "month", "%d {}", "12", "[1]", r#"{"a": [1, "b"]}"#, "UTC"];
    let floats = [0.0, -0.0, 1.5, -2.5, 1e300, f64::INFINITY, f64::NAN];
    let len = random.usize(..4);
    match ty {
        _ if random.u8(..8) == 0 => Value::Null,
        Type::Bool => Value::Bool(random.bool()),
        Type::Float32 | Type::Float64 => Value::Float(random.choice(floats).unwrap()),
        Type::Text => random.choice(texts).unwrap().into(),
        Type::Binary => Value::Binary(random.choice([&b""[..], b"\0", b"\xff\0 and more than twelve"]).unwrap().into()),
        Type::Time => Value::Int(random.i128(0..=86_400_000_000)),
        Type::Interval => {
            let mut part = || random.choice([0, 0, 1, -30, i32::MAX, i32::MIN]).unwrap();
            Value::Interval { months: part(), days: part(), nanos: i64::from(part()) * 4_000_000_000 }
        }
        Type::List(element) => Value::Nested((0..len).map(|_| value(element, random)).collect()),
        Type::Struct(fields) => Value::Nested(fields.iter().map(|(_, ty)| value(ty, random)).collect()),
        Type::Map(_, ty) => Value::Nested(
            texts[..len].iter().map(|&key| Value::Nested([key.into(), value(ty, random)].into())).collect(),
        ),
        _ => {
            let (min, max) = ty.range().unwrap().into_inner();
            Value::Int(random.choice([0, 1, 2, -1, -3, 300, min, max]).unwrap().clamp(min, max))
        }
    }
}

pub fn column(ty: &Type, rows: usize, random: &mut fastrand::Rng) -> Column {
    Column::from_values(&(0..rows).map(|_| value(ty, random)).collect_vec(), ty).unwrap()
}

pub fn fields(types: &[Type]) -> Vec<Field> {
    types
        .iter()
        .zip(0..)
        .map(|(ty, id)| Field { id: ColumnId(id), name: format!("c{id}").into(), ty: ty.clone() })
        .collect()
}

pub fn reads(fields: &[Field]) -> Vec<Expr> {
    fields.iter().cloned().map(Expr::from).collect()
}

/// Some lists of parameter types that a signature takes.
pub fn parameters(signature: Signature, random: &mut fastrand::Rng) -> Vec<Vec<Type>> {
    let derive = match signature {
        Signature::Fixed(all, _) => return vec![all.to_vec()],
        Signature::Optional(all, required, _) => {
            return (required..=all.len()).map(|count| all[..count].to_vec()).collect();
        }
        Signature::Derived(derive) => derive,
    };
    let short = (1..=2).flat_map(|count| repeat_n(types(), count).multi_cartesian_product());
    let triples = types()
        .into_iter()
        .flat_map(|ty| [vec![ty.clone(), Type::Int64, Type::Int64], vec![Type::Text, ty.clone(), ty]]);
    let taken =
        |types: Vec<Type>| derive(&reads(&fields(&types))).map(|(own, _)| own).filter(|own| own.len() == types.len());
    let mut all = short.chain(triples).filter_map(taken).unique().collect_vec();
    random.shuffle(&mut all);
    all.into_iter().take(15).collect()
}
