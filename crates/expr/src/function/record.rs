//! Structs and maps.

use itertools::Itertools;

use super::Signature::Derived;
use super::list::{length, list_type};
use super::list_search::{Elements, find, sought_type};
use super::rows::{NO_ELEMENT, known_text, known_value, take_or_null};
use super::{Args, Scalar, Types};
use crate::{Column, Error, Expr, Lists, Result, Type, Value};

pub(super) static FUNCTIONS: &[Scalar] = &[
    Scalar::new("struct_pack", Derived(|args| pack_types(&[], args)), |args| pack(args, Vec::new(), args.columns))
        .takes_nulls()
        .doc("name := value, ...", "A struct; also `{'name': value}`."),
    Scalar::new("row", Derived(row_types), |args| Column::from_fields(args.columns, &args.call.ty, None))
        .takes_nulls()
        .doc("value, ...", "A struct whose fields have no names; also `(a, b)`."),
    Scalar::new("struct_insert", Derived(insert_types), |args| {
        pack(args, args.columns[0].fields()?, &args.columns[1..])
    })
    .takes_nulls()
    .doc("struct, name := value, ...", "With more fields."),
    Scalar::rewritten("array_extract", Derived(|args| field_types(args, Some(0))), |args| match field_index(&args) {
        Some(_) => Expr::call("struct_extract", args),
        None => Err(Error::invalid(format_args!("{} has no field {}", args[0].ty(), args[1]))),
    }),
    Scalar::new("struct_extract", Derived(|args| field_types(args, field_index(args))), |args| {
        args.columns[0].field(field_index(&args.call.args).expect("the call was bound"))
    })
    .doc("struct, name", "A field, by name or position; also `s.name`."),
    Scalar::new("map", Derived(map_types), map)
        .fallible()
        .doc("keys, values", "A map from two lists; also `MAP {key: value}`."),
    Scalar::rewritten("map", Derived(super::as_given::<0>), |_| {
        Expr::call("map", vec![Expr::call("list_value", Vec::new())?; 2])
    }),
    Scalar::new("map_from_entries", Derived(entries_types), |args| unique(args, args.lists(0)?))
        .fallible()
        .doc("list", "A map from structs of a key and a value."),
    Scalar::new("map_entries", Derived(|args| of_map(args, |map, _, _| Type::list(map.element()))), |args| {
        args.lists(0)?.into_column(&args.call.ty)
    })
    .doc("map", "A list of structs of a key and a value."),
    Scalar::new("map_keys", Derived(|args| of_map(args, |_, key, _| Type::list(key))), |args| {
        part(args, 0)?.into_column(&args.call.ty)
    })
    .doc("map", "The list of the keys."),
    Scalar::new("map_values", Derived(|args| of_map(args, |_, _, value| Type::list(value))), |args| {
        part(args, 1)?.into_column(&args.call.ty)
    })
    .doc("map", "The list of the values."),
    Scalar::new("cardinality", Derived(|args| of_map(args, |_, _, _| Type::UInt64)), length)
        .doc("map", "The number of entries."),
    Scalar::new("map_extract_value", Derived(|args| key_types(args, |value| value)), |args| {
        Ok(take_or_null(&part(args, 1)?.elements, entries_of_keys(args)?))
    })
    .aliases(&["array_extract"])
    .doc("map, key", "The key's value, or NULL; also `map[key]`."),
    Scalar::new("map_extract", Derived(|args| key_types(args, Type::list)), |args| {
        let entries = entries_of_keys(args)?;
        args.pick(&part(args, 1)?.elements, |row, picked| {
            picked.extend(Some(entries[row]).filter(|entry| *entry != NO_ELEMENT));
            Ok(())
        })
    })
    .aliases(&["element_at"])
    .doc("map, key", "A list of the key's value, or an empty one."),
    Scalar::new("map_contains", Derived(|args| key_types(args, |_| Type::Bool)), |args| {
        let entries = entries_of_keys(args)?;
        args.map(|row| Ok(entries[row] != NO_ELEMENT))
    })
    .aliases(&["contains"])
    .doc("map, key", "Whether the map has the key."),
];

/// `pairs` are names and values in turn. No name may repeat.
fn pack_types(earlier: &[(String, Type)], pairs: &[Expr]) -> Types {
    let new = pairs.chunks(2).map(|pair| Some((known_text(&pair[0])?, pair.get(1)?.ty())));
    let fields = earlier.iter().cloned().map(Some).chain(new).collect::<Option<Vec<_>>>()?;
    let is_valid = !pairs.is_empty() && fields.iter().map(|(name, _)| name.to_lowercase()).all_unique();
    is_valid.then(|| (pairs.iter().map(Expr::ty).collect(), Type::Struct(fields.into())))
}

fn insert_types(args: &[Expr]) -> Types {
    let Type::Struct(earlier) = args.first()?.ty() else { return None };
    Some((args.iter().map(Expr::ty).collect(), pack_types(&earlier, &args[1..])?.1))
}

fn row_types(args: &[Expr]) -> Types {
    let fields = args.iter().map(|arg| (String::new(), arg.ty())).collect();
    (!args.is_empty()).then(|| (args.iter().map(Expr::ty).collect(), Type::Struct(fields)))
}

fn pack(args: &Args, mut fields: Vec<Column>, pairs: &[Column]) -> Result<Column> {
    fields.extend(pairs.iter().skip(1).step_by(2).cloned());
    Column::from_fields(&fields, &args.call.ty, None)
}

fn field_index(args: &[Expr]) -> Option<usize> {
    let Type::Struct(fields) = args.first()?.ty() else { return None };
    match known_value(args.get(1)?)? {
        Value::Text(name) => fields.iter().position(|(field, _)| field.to_lowercase() == name.to_lowercase()),
        position => usize::try_from(position.as_int()? - 1).ok().filter(|index| *index < fields.len()),
    }
}

fn field_types(args: &[Expr], index: Option<usize>) -> Types {
    let Type::Struct(fields) = args.first()?.ty() else { return None };
    Some((vec![args[0].ty(), args.get(1)?.ty()], fields.get(index?)?.1.clone()))
}

fn map_types(args: &[Expr]) -> Types {
    let (keys, values) = (list_type(args)?, list_type(args.get(1..)?)?);
    let map = Type::Map(keys.element().into(), values.element().into());
    Some((vec![keys, values], map))
}

fn entries_types(args: &[Expr]) -> Types {
    let Type::Struct(fields) = list_type(args)?.element() else { return None };
    let [(_, key), (_, value)] = &fields[..] else { return None };
    Some((vec![args[0].ty()], Type::Map(key.clone().into(), value.clone().into())))
}

/// `result` gets the types of the map, its keys and its values.
fn of_map(args: &[Expr], result: fn(Type, Type, Type) -> Type) -> Types {
    let Type::Map(key, value) = args.first()?.ty() else { return None };
    Some((vec![args[0].ty()], result(args[0].ty(), (*key).clone(), (*value).clone())))
}

fn key_types(args: &[Expr], result: fn(Type) -> Type) -> Types {
    let Type::Map(key, value) = args.first()?.ty() else { return None };
    let key = sought_type((*key).clone(), args.get(1)?)?;
    Some((vec![Type::Map(key.clone().into(), value.clone()), key], result((*value).clone())))
}

/// The keys or the values of the first argument.
fn part(args: &Args, index: usize) -> Result<Lists> {
    let entries = args.lists(0)?;
    Ok(entries.with_elements(entries.elements.field(index)?))
}

/// The position of each row's key among all entries.
fn entries_of_keys(args: &Args) -> Result<Vec<u32>> {
    let keys = part(args, 0)?;
    let entry = |(index, range): (Option<usize>, std::ops::Range<usize>)| {
        index.map_or(NO_ELEMENT, |index| (range.start + index) as u32)
    };
    Ok(find(&keys, &args.columns[1])?.into_iter().zip(keys.ranges()).map(entry).collect())
}

fn map(args: &Args) -> Result<Column> {
    let rows = arrow::array::UInt32Array::new((0..args.rows as u32).collect(), args.nulls());
    let (keys, values) = (args.columns[0].take(&rows).lists()?, args.columns[1].take(&rows).lists()?);
    if !keys.ranges().eq(values.ranges()) {
        return Err(Error::data("a map needs as many keys as values"));
    }
    let entries = Column::from_fields(&[keys.elements.clone(), values.elements], &args.call.ty.element(), None)?;
    unique(args, keys.with_elements(entries))
}

/// Maps of these entries, if no key repeats.
fn unique(args: &Args, entries: Lists) -> Result<Column> {
    let Type::Map(key, _) = &args.call.ty else { unreachable!("the result is a map") };
    let (fields, mut scratch) = (entries.elements.fields()?, Vec::new());
    let keys = Elements::new(vec![entries.with_elements(fields[0].clone())], key)?;
    for row in 0..args.rows {
        if let Some(run) = keys.runs(row, &mut scratch).find(|run| run.len() > 1) {
            return Err(Error::data(format_args!(
                "a map has the key {} twice",
                fields[0].value(run[0] as usize)?.to_text(key)
            )));
        }
    }
    entries.with_elements(Column::from_fields(&fields, &args.call.ty.element(), None)?).into_column(&args.call.ty)
}
