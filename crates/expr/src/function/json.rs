//! Reading JSON, which is held as text. Documents are checked and skimmed, never built into trees.

use std::borrow::Cow;

use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::Signature::{Derived, Fixed, Optional};
use super::rows::{known_text, with_settings};
use super::{Args, PreparedKernel, Scalar, Signature, Types};
use crate::Type::{self, Bool, Int64, Text, UInt64};
use crate::{Column, Error, Expr, Lists, Result};

const AT_PATH: Signature = Optional(&[Text, Text], 1, &Text);
const AT_INDEX: Signature = Fixed(&[Text, Int64], &Text);

pub(super) static FUNCTIONS: &[Scalar] = &[
    reader("json_extract", Derived(extract_types), |_| at_path(|args, path| extract(args, path, as_json)))
        .giving_json()
        .aliases(&["->", "json_extract_path"])
        .doc(
            "json, path",
            "The JSON at a key, an index from 0, a pointer `/a/0`, or a path `$.a[0]`. `[*]` and `.*` give a list.",
        ),
    Scalar::rewritten("json_extract", AT_INDEX, |args| at_index("json_extract", args)),
    reader("json_extract_string", Derived(extract_types), |_| at_path(|args, path| extract(args, path, as_text)))
        .aliases(&["->>", "json_extract_path_text"])
        .doc("json, path", "The same as text: strings lose their quotes, and `null` is NULL."),
    Scalar::rewritten("json_extract_string", AT_INDEX, |args| at_index("json_extract_string", args)),
    reader("json", Fixed(&[Text], &Text), |_| at_path(|args, path| extract(args, path, as_json)))
        .giving_json()
        .doc("text", "The JSON, checked, and without white space."),
    reader("json_type", AT_PATH, |_| at_path(|args, path| extract(args, path, as_type)))
        .doc("json[, path]", "`OBJECT`, `ARRAY`, `VARCHAR`, `UBIGINT`, `BIGINT`, `DOUBLE`, `BOOLEAN` or `NULL`."),
    reader("json_exists", Fixed(&[Text, Text], &Bool), |_| at_path(exists))
        .doc("json, path", "Whether there is anything at the path."),
    reader("json_array_length", Optional(&[Text, Text], 1, &UInt64), |_| at_path(array_length))
        .doc("json[, path]", "The number of an array's elements, or 0."),
    reader("json_keys", Derived(|args| Some((AT_PATH.accept(args)?.0, Type::list(Text)))), |_| at_path(keys))
        .doc("json[, path]", "The list of an object's keys."),
    Scalar::new("json_valid", Fixed(&[Text], &Bool), |args| {
        let texts = args.texts(0);
        args.map(|row| Ok(checked(texts.value(row)).is_ok()))
    })
    .doc("text", "Whether the text is JSON."),
];

const fn reader(name: &'static str, signature: Signature, prepare: fn(&super::Call) -> PreparedKernel) -> Scalar {
    Scalar::prepared(name, signature, prepare).fallible()
}

fn at_path(run: fn(&Args, &mut Path) -> Result<Column>) -> PreparedKernel {
    with_settings([1], Path::new, run)
}

fn extract_types(args: &[Expr]) -> Types {
    let (parameters, _) = Fixed(&[Text, Text], &Text).accept(args)?;
    let has_many =
        known_text(&args[1]).and_then(|path| Path::new([&path]).ok()).is_some_and(|path| path.0.contains(&Step::All));
    Some((parameters, if has_many { Type::list(Text) } else { Text }))
}

fn at_index(function: &str, mut args: Vec<Expr>) -> Result<Expr> {
    let opened = Expr::call("||", vec![Expr::text("$["), args.remove(1)])?;
    args.push(Expr::call("||", vec![opened, Expr::text("]")])?);
    Expr::call(function, args)
}

#[derive(PartialEq)]
enum Step {
    Key(String),
    /// From the end if it is negative.
    Index(i64),
    /// A step of a pointer, which is an index if it meets an array.
    Either(String),
    All,
}

struct Path(Vec<Step>);

impl Path {
    fn new([path]: [&str; 1]) -> Result<Self> {
        let steps = match path.split_at_checked(1) {
            _ if path.is_empty() => Some(Vec::new()),
            Some(("$", rest)) => Self::steps(rest),
            Some(("/", rest)) => {
                Some(rest.split('/').map(|key| Step::Either(key.replace("~1", "/").replace("~0", "~"))).collect())
            }
            _ => Some(vec![Step::Key(path.into())]),
        };
        steps.map(Self).ok_or_else(|| Error::data(format_args!("'{path}' is not a JSON path")))
    }

    fn steps(mut rest: &str) -> Option<Vec<Step>> {
        let mut steps = Vec::new();
        while !rest.is_empty() {
            let (step, after) = if let Some(quoted) = rest.strip_prefix(".\"") {
                quoted.split_once('"').map(|(key, after)| (Step::Key(key.into()), after))?
            } else if let Some(key) = rest.strip_prefix('.') {
                match key.split_at(key.find(['.', '[']).unwrap_or(key.len())) {
                    ("" | "**", _) => return None,
                    (key, after) => (if key == "*" { Step::All } else { Step::Key(key.into()) }, after),
                }
            } else {
                let (index, after) = rest.strip_prefix('[')?.split_once(']')?;
                (if index == "*" { Step::All } else { Step::Index(index.trim_start_matches('#').parse().ok()?) }, after)
            };
            steps.push(step);
            rest = after;
        }
        Some(steps)
    }

    /// What is at the end of a path without wildcards.
    fn one<'j>(&self, json: &'j str) -> Result<Option<&'j str>> {
        if self.0.is_empty() {
            return checked(json).map(Some);
        }
        self.0.iter().try_fold(Some(json), |json, step| json.map_or(Ok(None), |json| step.apply(json)))
    }

    fn all<'j>(&self, json: &'j str) -> Result<Vec<&'j str>> {
        self.0.iter().try_fold(vec![json], |parents, step| {
            let mut found = Vec::new();
            for parent in parents {
                match step {
                    Step::All => members(parent, |_, value| found.push(value))?,
                    _ => found.extend(step.apply(parent)?),
                }
            }
            Ok(found)
        })
    }
}

impl Step {
    fn apply<'j>(&self, json: &'j str) -> Result<Option<&'j str>> {
        let (name, mut index) = match self {
            Self::Key(key) => (Some(key.as_str()), None),
            Self::Index(index) => (None, Some(*index)),
            Self::Either(key) => (Some(key.as_str()), key.parse::<u32>().ok().map(i64::from)),
            Self::All => return Err(Error::unsupported("a JSON wildcard outside a constant path of json_extract")),
        };
        if let Some(index @ ..0) = &mut index {
            members(json, |_, _| *index += 1)?;
        }
        let (mut found, mut places) = (None, 0..);
        members(json, |key, value| {
            if key.map_or_else(|| places.next() == index, |key| Some(key) == name) {
                found.get_or_insert(value);
            }
        })?;
        Ok(found)
    }
}

#[cold]
fn malformed(json: &str, error: &serde_json::Error) -> Error {
    Error::data(format_args!("'{}' is not JSON: {error}", json.chars().take(60).collect::<String>()))
}

fn checked(json: &str) -> Result<&str> {
    serde_json::from_str::<&RawValue>(json).map(RawValue::get).map_err(|error| malformed(json, &error))
}

/// The text of a JSON string.
fn unquoted(string: &str) -> serde_json::Result<Cow<'_, str>> {
    if string.contains('\\') {
        serde_json::from_str(string).map(Cow::Owned)
    } else {
        Ok(string[1..string.len() - 1].into())
    }
}

/// Checks a document, and calls `visit` with each key and value of an object, or each element of an array.
fn members<'j>(json: &'j str, visit: impl FnMut(Option<&str>, &'j str)) -> Result<()> {
    struct Members<F>(F);

    impl<'j, F: FnMut(Option<&str>, &'j str)> Visitor<'j> for Members<F> {
        type Value = ();

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("an object or an array")
        }

        fn visit_map<A: MapAccess<'j>>(mut self, mut map: A) -> Result<(), A::Error> {
            while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
                self.0(Some(&unquoted(key.get()).map_err(serde::de::Error::custom)?), value.get());
            }
            Ok(())
        }

        fn visit_seq<A: SeqAccess<'j>>(mut self, mut elements: A) -> Result<(), A::Error> {
            while let Some(value) = elements.next_element::<&RawValue>()? {
                self.0(None, value.get());
            }
            Ok(())
        }
    }

    if !json.trim_ascii_start().starts_with(['{', '[']) {
        return checked(json).map(drop);
    }
    let mut parser = serde_json::Deserializer::from_str(json);
    parser.deserialize_any(Members(visit)).and_then(|()| parser.end()).map_err(|error| malformed(json, &error))
}

/// These three write a value that was found, and return false for NULL.
fn as_json(json: &str, out: &mut String) -> Result<bool> {
    let (mut copied, mut in_string, mut is_escaped) = (0, false, false);
    for (at, byte) in json.bytes().enumerate() {
        if !in_string && byte.is_ascii_whitespace() {
            out.push_str(&json[std::mem::replace(&mut copied, at + 1)..at]);
        }
        (in_string, is_escaped) = (in_string ^ (byte == b'"' && !is_escaped), byte == b'\\' && !is_escaped);
    }
    out.push_str(&json[copied..]);
    Ok(true)
}

fn as_text(json: &str, out: &mut String) -> Result<bool> {
    if json.starts_with('"') {
        out.push_str(&unquoted(json).map_err(|error| malformed(json, &error))?);
        return Ok(true);
    }
    Ok(json != "null" && as_json(json, out)?)
}

fn as_type(json: &str, out: &mut String) -> Result<bool> {
    out.push_str(match json.as_bytes()[0] {
        b'{' => "OBJECT",
        b'[' => "ARRAY",
        b'"' => "VARCHAR",
        b't' | b'f' => "BOOLEAN",
        b'n' => "NULL",
        _ if json.parse::<u64>().is_ok() => "UBIGINT",
        _ if json.parse::<i64>().is_ok() => "BIGINT",
        _ => "DOUBLE",
    });
    Ok(true)
}

fn extract(args: &Args, path: &Path, write: impl Fn(&str, &mut String) -> Result<bool>) -> Result<Column> {
    let (texts, nulls) = (args.texts(0), args.nulls());
    if args.call.ty == Text {
        return Column::write(args.rows, nulls, |row, out| {
            path.one(texts.value(row))?.map_or(Ok(false), |json| write(json, out))
        });
    }
    let found =
        texts.iter().map(|json| json.map_or(Ok(Vec::new()), |json| path.all(json))).collect::<Result<Vec<_>>>()?;
    let all = found.concat();
    let elements = Column::write(all.len(), None, |element, out| write(all[element], out))?;
    Lists::new(found.iter().map(Vec::len), elements, nulls)?.into_column(&args.call.ty)
}

fn exists(args: &Args, path: &mut Path) -> Result<Column> {
    let texts = args.texts(0);
    args.map(|row| Ok(path.one(texts.value(row))?.is_some()))
}

fn array_length(args: &Args, path: &mut Path) -> Result<Column> {
    let texts = args.texts(0);
    args.map_or_null(|row| {
        let mut count = 0i64;
        path.one(texts.value(row))?
            .map(|json| members(json, |key, _| count += i64::from(key.is_none())).map(|()| count))
            .transpose()
    })
}

fn keys(args: &Args, path: &mut Path) -> Result<Column> {
    let (mut keys, mut lengths) = (Vec::new(), Vec::new());
    let (texts, nulls) = (args.texts(0), args.nulls());
    for row in 0..args.rows {
        let json = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then(|| texts.value(row));
        let (before, found) = (keys.len(), json.map_or(Ok(None), |json| path.one(json))?);
        found.map(|json| members(json, |key, _| keys.extend(key.map(String::from)))).transpose()?;
        lengths.push(found.map(|_| keys.len() - before));
    }
    let (keys, nulls) =
        (arrow::array::StringViewArray::from_iter_values(keys), lengths.iter().map(Option::is_some).collect());
    Lists::new(lengths.into_iter().map(Option::unwrap_or_default), Column::from_array(keys), Some(nulls))?
        .into_column(&args.call.ty)
}
