//! The `key=value` folders of a partitioned table, as Hive names them.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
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
        Some(value) => escaped(value),
    };
    // A leading dot would hide the folder.
    let key = key.strip_prefix('.').map_or_else(|| escaped(key), |rest| format!("%2E{}", escaped(rest)));
    format!("{key}={value}")
}
