//! Values as JSON.

use arrow::array::{Array, StringViewArray};

use super::Signature::Derived;
use super::{Args, Scalar};
use crate::Type::{self, Text};
use crate::{Column, Error, Expr, Result};

pub(super) static FUNCTIONS: &[Scalar] = &[
    Scalar::new("to_json", Derived(|args| Some((vec![args.first()?.ty()], Text))), |args| of_arg(args, 0))
        .giving_json()
        .aliases(&["json_quote", "array_to_json", "row_to_json"])
        .doc("value", "The value as JSON. Text is quoted, unless it comes straight from a JSON function."),
    Scalar::new("json_array", Derived(|args| Some((args.iter().map(Expr::ty).collect(), Text))), array)
        .giving_json()
        .takes_nulls()
        .doc("value, ...", "An array of the values."),
    Scalar::new(
        "json_object",
        Derived(|args| Some((args.as_chunks().0.iter().flat_map(|[_, value]| [Text, value.ty()]).collect(), Text))),
        object,
    )
    .giving_json()
    .takes_nulls()
    .fallible()
    .doc("key, value, ...", "An object of the keys and values."),
];

fn of_arg(args: &Args, arg: usize) -> Result<Column> {
    match &args.call.args[arg] {
        Expr::Call(call) if call.gives_json() => Ok(args.columns[arg].clone()),
        other => encode(&args.columns[arg], &other.ty()),
    }
}

/// How JSON spells a timestamp.
#[derive(Clone, Copy, PartialEq)]
pub enum Timestamps {
    /// As a cast to `VARCHAR` does.
    Sql,
    /// With ISO 8601's `T` and `Z`.
    Iso,
}

fn encode(column: &Column, ty: &Type) -> Result<Column> {
    as_json(column, ty, Timestamps::Sql)
}

/// The JSON of each value. NULL stays NULL.
pub fn as_json(column: &Column, ty: &Type, timestamps: Timestamps) -> Result<Column> {
    let (rows, nulls) = (column.len(), column.nulls());
    let encode = |part: &Column, ty: &Type| as_json(part, ty, timestamps);
    match ty {
        Type::List(element) => {
            let lists = column.lists()?;
            let elements = encode(&lists.elements, element)?.texts();
            Column::write(rows, nulls, |row, out| {
                enclose("[]", lists.range(row).map(|at| (None, (&elements, at))), out)
            })
        }
        Type::Map(key, value) => {
            let lists = column.lists()?;
            let keys = encode(&lists.elements.field(0)?.cast(key, &Text, false)?, &Text)?.texts();
            let values = encode(&lists.elements.field(1)?, value)?.texts();
            Column::write(rows, nulls, |row, out| {
                enclose("{}", lists.range(row).map(|at| (Some(keys.value(at)), (&values, at))), out)
            })
        }
        Type::Struct(fields) => {
            let names: Vec<String> =
                fields.iter().map(|(name, _)| serde_json::Value::from(name.as_str()).to_string()).collect();
            let values =
                fields.iter().enumerate().map(|(index, (_, ty))| Ok(encode(&column.field(index)?, ty)?.texts()));
            let values = values.collect::<Result<Vec<_>>>()?;
            let members =
                |row| names.iter().zip(&values).map(move |(name, values)| (Some(name.as_str()), (values, row)));
            Column::write(rows, nulls, |row, out| enclose("{}", members(row), out))
        }
        _ if ty.digits().is_some() || *ty == Type::Bool => column.cast(ty, &Text, false),
        _ if ty.is_float() && column.floats().iter().all(|float| float.is_finite()) => column.cast(ty, &Text, false),
        _ => {
            let (texts, is_bare) = (column.cast(ty, &Text, false)?.texts(), ty.is_float());
            let is_iso = ty.is_timestamp() && timestamps == Timestamps::Iso;
            Column::write(rows, nulls, |row, out| {
                match texts.value(row) {
                    "nan" if is_bare => out.push_str("\"NaN\""),
                    "inf" if is_bare => out.push_str("\"Infinity\""),
                    "-inf" if is_bare => out.push_str("\"-Infinity\""),
                    bare if is_bare => out.push_str(bare),
                    stamp if is_iso && let Some((date, time)) = stamp.rsplit_once(' ') => {
                        let (time, zone) = time.strip_suffix("+00").map_or((time, ""), |time| (time, "Z"));
                        out.extend(["\"", date, "T", time, zone, "\""])
                    }
                    plain if plain.bytes().all(|byte| byte >= b' ' && byte != b'"' && byte != b'\\') => {
                        out.extend(["\"", plain, "\""])
                    }
                    text => out.push_str(&serde_json::to_string(text).map_err(Error::internal)?),
                }
                Ok(true)
            })
        }
    }
}

/// Writes members between brackets. Each is a quoted key, if it has one, and the row of an array that is its value.
fn enclose<'a>(
    brackets: &str,
    members: impl Iterator<Item = (Option<&'a str>, (&'a StringViewArray, usize))>,
    out: &mut String,
) -> Result<bool> {
    out.push_str(&brackets[..1]);
    for (index, (key, (values, row))) in members.enumerate() {
        out.push_str(if index > 0 { "," } else { "" });
        out.extend(key.into_iter().flat_map(|key| [key, ":"]));
        out.push_str(if values.is_valid(row) { values.value(row) } else { "null" });
    }
    out.push_str(&brackets[1..]);
    Ok(true)
}

fn of_all_args(args: &Args) -> Result<Vec<StringViewArray>> {
    (0..args.columns.len()).map(|arg| Ok(of_arg(args, arg)?.texts())).collect()
}

fn array(args: &Args) -> Result<Column> {
    let values = of_all_args(args)?;
    Column::write(args.rows, None, |row, out| enclose("[]", values.iter().map(|values| (None, (values, row))), out))
}

fn object(args: &Args) -> Result<Column> {
    let pair = |at: usize| match args.columns[at].nulls() {
        Some(_) => Err(Error::data("a JSON key cannot be NULL")),
        None => Ok((encode(&args.columns[at], &Text)?.texts(), of_arg(args, at + 1)?.texts())),
    };
    let pairs = (0..args.columns.len()).step_by(2).map(pair).collect::<Result<Vec<_>>>()?;
    Column::write(args.rows, None, |row, out| {
        enclose("{}", pairs.iter().map(|(keys, values)| (Some(keys.value(row)), (values, row))), out)
    })
}
