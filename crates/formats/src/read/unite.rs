//! The columns of a table: those of its files by name, then the keys of its folders, then the file's name.

use std::sync::Arc;

use hashbrown::HashMap;
use itertools::Itertools;
use rddql_expr::{Error, Result, Type, Value};

use super::file_scan::Origin;
use super::{Format, ReadOptions};
use crate::listing::Listing;
use crate::names::distinct_names;
use crate::text::typed;

const FILENAME: &str = "filename";

pub(super) struct United {
    pub columns: Vec<(String, Type)>,
    pub origins: Vec<Arc<[Origin]>>,
}

#[derive(Default)]
struct Columns {
    all: Vec<(String, Type)>,
    positions: HashMap<String, usize>,
}

impl Columns {
    fn position(&mut self, name: &str) -> usize {
        *self.positions.entry(name.to_lowercase()).or_insert_with(|| {
            self.all.push((name.into(), Type::Null));
            self.all.len() - 1
        })
    }
}

pub(super) fn unite(listing: &Listing, options: &ReadOptions, format: &dyn Format) -> Result<United> {
    let (mut columns, files) = (Columns::default(), &listing.files);
    // For each file, the table's position of each of its columns. Most files are like the one before.
    let mut places: Vec<Arc<[usize]>> = Vec::with_capacity(files.len());
    for file in 0..files.len() {
        let own = format.columns(file);
        if file > 0 && own == format.columns(file - 1) {
            places.push(places[file - 1].clone());
            continue;
        }
        let names = distinct_names(own.iter().map(|(name, _)| name.as_str()));
        places.push(names.iter().map(|name| columns.position(name)).collect());
        for (&place, (name, ty)) in places[file].iter().zip(own) {
            let known = &mut columns.all[place].1;
            *known = widened(known, ty).ok_or_else(|| {
                let other = places.iter().position(|earlier| earlier.contains(&place)).unwrap_or(file);
                let message = format!("its column \"{name}\" is {ty}, but {known} in {}", files[other].path.display());
                Error::File { path: files[file].path.clone(), message }
            })?;
        }
    }
    if columns.all.is_empty() {
        return Err(Error::File { path: files[0].path.clone(), message: "it is empty, so it has no columns".into() });
    }
    let mut constants = if options.ignores_partitions { Vec::new() } else { partitions(listing, &mut columns)? };
    if options.filename {
        if columns.positions.contains_key(FILENAME) {
            return Err(Error::invalid("the option filename adds a column that the files already have"));
        }
        let place = columns.position(FILENAME);
        columns.all[place].1 = Type::Text;
        constants.push((place, listing.names().map(|name| name.as_ref().into()).collect()));
    }
    columns.all.iter_mut().filter(|(_, ty)| *ty == Type::Null).for_each(|(_, ty)| *ty = Type::Int32);
    let origins = |file: usize| {
        let mut origins = vec![Origin::Constant(Value::Null); columns.all.len()];
        constants.iter().for_each(|(place, values)| origins[*place] = Origin::Constant(values[file].clone()));
        for (position, (&place, (_, ty))) in places[file].iter().zip(format.columns(file)).enumerate() {
            origins[place] = match ty {
                Type::Null => continue,
                _ if columns.all[place].1.holds(ty) => Origin::Stored(position),
                _ => Origin::Converted(position, ty.clone()),
            };
        }
        origins.into()
    };
    Ok(United { origins: (0..files.len()).map(origins).collect(), columns: columns.all })
}

/// Adds a column for each key of the `key=value` folders, and gives its position with its value for each file.
/// A file that has a column of that name keeps its own values.
fn partitions(listing: &Listing, columns: &mut Columns) -> Result<Vec<(usize, Vec<Value>)>> {
    let keys = listing.partitions.iter().flatten().map(|(key, _)| key).unique_by(|key| key.to_lowercase());
    let column = |key: &String| {
        let texts = listing.partitions.iter().map(|pairs| {
            pairs
                .iter()
                .rfind(|(own, _)| own.to_lowercase() == key.to_lowercase())
                .and_then(|(_, value)| value.as_deref())
        });
        let (texts, place) = (texts.collect_vec(), columns.position(key));
        if columns.all[place].1 != Type::Null {
            let value = |text: &Option<&str>| {
                let text = rddql_expr::Column::constant(&text.map_or(Value::Null, Value::from), &Type::Text, 1)?;
                text.cast(&Type::Text, &columns.all[place].1, true)?.value(0)
            };
            return Ok((place, texts.iter().map(value).collect::<Result<_>>()?));
        }
        let values;
        (columns.all[place].1, values) = typed(&texts)?;
        Ok((place, values))
    };
    keys.map(column).collect()
}

/// The type that holds the values of both.
fn widened(a: &Type, b: &Type) -> Option<Type> {
    use Type::*;
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Null, ty) | (ty, Null) => ty.clone(),
        (Bool | TimestampTz, _) | (_, Bool | TimestampTz) => return None,
        (Float32, other) | (other, Float32) if other.is_numeric() => Float64,
        (List(a), List(b)) => Type::list(widened(a, b)?),
        (Map(k1, v1), Map(k2, v2)) => Map(widened(k1, k2)?.into(), widened(v1, v2)?.into()),
        (Struct(a), Struct(b)) => {
            let mut fields = a.to_vec();
            for (name, ty) in b.iter() {
                match fields.iter_mut().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
                    Some((_, known)) => *known = widened(known, ty)?,
                    None => fields.push((name.clone(), ty.clone())),
                }
            }
            Struct(fields.into())
        }
        _ => a.common(b)?,
    })
}
