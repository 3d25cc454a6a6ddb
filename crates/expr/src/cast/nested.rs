//! Casts to lists, structs and maps. Text is first split into the text of each part, and then the parts are cast.

use arrow::array::Array;

use crate::{Column, Lists, Result, Type, Value};

type Fields = [(String, Type)];

/// The field of `from` that each field of `to` takes: by name, or by position if either has no names.
pub(crate) fn field_sources(from: &Fields, to: &Fields) -> Option<Vec<Option<usize>>> {
    let by_name = to.iter().map(|(name, _)| from.iter().position(|(other, _)| other.eq_ignore_ascii_case(name)));
    match from.iter().chain(to).any(|(name, _)| name.is_empty()) {
        true => (from.len() == to.len()).then(|| (0..to.len()).map(Some).collect()),
        false => Some(by_name.collect::<Vec<_>>()).filter(|sources| sources.iter().any(Option::is_some)),
    }
}

/// A row whose text has the wrong shape becomes NULL. A part that does not convert does so only with `or_null`.
pub(super) fn convert(column: &Column, from: &Type, to: &Type, or_null: bool) -> Result<Column> {
    match (from, to) {
        (Type::Text, _) => {
            let parts = parts_as_text(to);
            let rows: Vec<Value> = column
                .texts()
                .iter()
                .map(|text| text.and_then(|text| split(text, to)).unwrap_or(Value::Null))
                .collect();
            convert(&Column::from_values(&rows, &parts)?, &parts, to, or_null)
        }
        (Type::Struct(old), Type::Struct(new)) => {
            let column = Column::Flat(column.flat());
            let field = |(source, (_, ty)): (Option<usize>, &(String, Type))| match source {
                Some(index) => column.field(index)?.cast(&old[index].1, ty, or_null),
                None => Column::constant(&Value::Null, ty, column.len()),
            };
            let fields = field_sources(old, new).expect("the cast exists").into_iter().zip(new.iter()).map(field);
            Column::from_fields(&fields.collect::<Result<Vec<_>>>()?, to, column.nulls())
        }
        _ => {
            let lists = column.lists()?;
            let lists = lists.with_elements(lists.elements.cast(&from.element(), &to.element(), or_null)?);
            if let Type::Map(..) = to { without_bad_maps(lists, to)? } else { lists }.into_column(to)
        }
    }
}

/// Makes NULL each map in which the cast has left a key NULL, or made two keys equal.
fn without_bad_maps(maps: Lists, ty: &Type) -> Result<Lists> {
    let keys = maps.elements.field(0)?;
    let (bytes, mut seen) = (keys.ordered_bytes()?, hashbrown::HashSet::new());
    let mut is_good = |mut range: std::ops::Range<usize>| {
        seen.clear();
        range.all(|entry| bytes.is_valid(entry) && seen.insert(bytes.value(entry)))
    };
    let rows = maps.ranges().zip(0..).map(|(range, row)| is_good(range).then_some(row)).collect();
    maps.into_column(&Type::list(ty.element()))?.take(&rows).lists()
}

fn parts_as_text(ty: &Type) -> Type {
    match ty {
        Type::Struct(fields) => Type::Struct(fields.iter().map(|(name, _)| (name.clone(), Type::Text)).collect()),
        Type::Map(..) => Type::Map(Type::Text.into(), Type::Text.into()),
        _ => Type::list(Type::Text),
    }
}

/// `[a, b]`, `{name: a}` or `{key=a}` as a value whose parts are text.
fn split(text: &str, ty: &Type) -> Option<Value> {
    let (open, close) = if matches!(ty, Type::List(_)) { ('[', ']') } else { ('{', '}') };
    let inner = text.trim_ascii().strip_prefix(open)?.strip_suffix(close)?;
    let items = if inner.trim_ascii().is_empty() { Vec::new() } else { separate(inner, b',')? };
    let pair = |item: &str, separator| {
        let key = *separate(item, separator)?.first()?;
        Some([Some(unquote(key)).filter(|key| !key.is_null())?, unquote(item.get(key.len() + 1..)?)])
    };
    Some(Value::Nested(match ty {
        Type::Struct(fields) => {
            let mut values = vec![Value::Null; fields.len()];
            for item in items {
                let [name, value] = pair(item, b':')?;
                let name = name.as_text()?;
                values[fields.iter().position(|(field, _)| field.eq_ignore_ascii_case(name))?] = value;
            }
            values.into()
        }
        Type::Map(..) => {
            items.into_iter().map(|item| Some(Value::Nested(pair(item, b'=')?.into()))).collect::<Option<_>>()?
        }
        _ => items.into_iter().map(unquote).collect(),
    }))
}

/// Splits at each separator that is outside quotes and brackets.
fn separate(text: &str, separator: u8) -> Option<Vec<&str>> {
    let (mut items, mut start, mut depth, mut quote) = (Vec::new(), 0, 0usize, None);
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (byte, quote) {
            (b'\\', Some(_)) => _ = bytes.next(),
            (_, Some(open)) => quote = quote.filter(|_| byte != open),
            (b'\'' | b'"', _) => quote = Some(byte),
            (b'[' | b'{' | b'(', _) => depth += 1,
            (b']' | b'}' | b')', _) => depth = depth.checked_sub(1)?,
            _ if byte == separator && depth == 0 => items.push(&text[std::mem::replace(&mut start, at + 1)..at]),
            _ => {}
        }
    }
    items.push(&text[start..]);
    (depth == 0 && quote.is_none()).then_some(items)
}

fn unquote(item: &str) -> Value {
    let item = item.trim_ascii();
    let Some(quoted) = ['\'', '"'].into_iter().find_map(|quote| item.strip_prefix(quote)?.strip_suffix(quote)) else {
        return if item.eq_ignore_ascii_case("null") { Value::Null } else { item.into() };
    };
    let (mut text, mut chars) = (String::new(), quoted.chars());
    while let Some(c) = chars.next() {
        text.extend(if c == '\\' { chars.next() } else { Some(c) });
    }
    text.as_str().into()
}
