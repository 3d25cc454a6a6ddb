//! The `key=value` folders of a partitioned table, as Hive names them.

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
const DUCKDB_NULL: &str = "NULL";
/// What a path, a glob or a URL would take for more than a character.
const ESCAPED: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'%')
    .add(b'\'')
    .add(b'*')
    .add(b'/')
    .add(b':')
    .add(b'<')
    .add(b'=')
    .add(b'>')
    .add(b'?')
    .add(b'[')
    .add(b'\\')
    .add(b']')
    .add(b'^')
    .add(b'{')
    .add(b'|')
    .add(b'}');

/// The name of the folder for one value of a key.
pub(crate) fn folder_name(key: &str, value: Option<&str>) -> String {
    let escaped = |text| utf8_percent_encode(text, ESCAPED).to_string();
    let value = match value {
        None => NULL.into(),
        Some(NULL) => NULL.replacen('_', "%5F", 1),
        Some(DUCKDB_NULL) => DUCKDB_NULL.replacen('N', "%4E", 1),
        Some(value) => escaped(value),
    };
    // A leading dot would hide the folder.
    let key = key.strip_prefix('.').map_or_else(|| escaped(key), |rest| format!("%2E{}", escaped(rest)));
    format!("{key}={value}")
}

/// The key and the value that a folder's name gives.
pub(crate) fn key_and_value(folder: &str) -> Option<(String, Option<String>)> {
    let unescaped = |text: &str| percent_decode_str(text).decode_utf8().map_or(text.into(), String::from);
    let (key, value) = folder.split_once('=').filter(|(key, _)| !key.is_empty())?;
    Some((unescaped(key), (value != NULL && value != DUCKDB_NULL).then(|| unescaped(value))))
}
