//! How files are to be read.

use encoding_rs::Encoding;
use rddql_expr::function::DateFormat;
use rddql_expr::{Error, Result, Type, Value};
use serde::{Deserialize, Serialize};

use crate::csv::NO_QUOTE;
use crate::names::FileFormat;
use crate::settings::Setting;

const FOR_ALL: &str = "filename and hive_partitioning";
const FOR_TEXT: &str = "types, all_varchar, dateformat, encoding";
const FOR_CSV: &str =
    "delim, quote, escape, header, names, columns, skip, nullstr, decimal_separator, null_padding, keep_empty_rows";

/// The options of `read_csv` and its like. What is left open is found out from the files.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ReadOptions {
    pub(crate) format: Option<FileFormat>,
    pub(crate) filename: bool,
    pub(crate) ignores_partitions: bool,
    /// By name, or by position where the name is empty.
    pub(crate) types: Vec<(String, Type)>,
    pub(crate) all_varchar: bool,
    pub(crate) date_format: Option<String>,
    encoding: Option<String>,
    pub(crate) delimiter: Option<u8>,
    pub(crate) quote: Option<u8>,
    pub(crate) escape: Option<u8>,
    pub(crate) header: Option<bool>,
    pub(crate) names: Vec<String>,
    pub(crate) skip: Option<usize>,
    pub(crate) nulls: Vec<String>,
    pub(crate) decimal_separator: Option<u8>,
    pub(crate) null_padding: bool,
    pub(crate) keep_empty_rows: Option<bool>,
}

impl ReadOptions {
    /// Options by their lower-case names, and the declared types of some columns.
    pub fn new(format: FileFormat, settings: &[(String, Value)], types: &[(String, Type)]) -> Result<Self> {
        let mut options = Self { format: Some(format), types: types.into(), ..Self::default() };
        let (is_csv, is_text) = (format == FileFormat::Csv, matches!(format, FileFormat::Csv | FileFormat::Json));
        let known = [(FOR_CSV, is_csv), (FOR_TEXT, is_text), (FOR_ALL, true)].map(|(names, has)| has.then_some(names));
        let known = known.into_iter().flatten().collect::<Vec<_>>().join(", ");
        if !is_text && !types.is_empty() {
            return Err(Setting("types", &Value::Null).unknown(&known));
        }
        for (name, value) in settings {
            let setting = Setting(name, value);
            let character_or_none = || if setting.text()?.is_empty() { Ok(NO_QUOTE) } else { setting.character() };
            match name.as_str() {
                "filename" => options.filename = setting.switch()?,
                "hive_partitioning" => options.ignores_partitions = !setting.switch()?,
                // Scripts for other engines ask for what is always done.
                "union_by_name" | "auto_detect" if setting.switch()? => {}
                "sample_size" if is_text => {}
                "all_varchar" if is_text => options.all_varchar = setting.switch()?,
                "dateformat" | "timestampformat" if is_text && options.date_format.is_none() => {
                    DateFormat::new(options.date_format.insert(setting.text()?.into()))?;
                }
                "dateformat" | "timestampformat" if is_text => {
                    return Err(Error::unsupported("a second format for dates"));
                }
                "encoding" if is_text => {
                    options.encoding = Some(setting.text()?.into());
                    options.encoding().ok_or_else(|| setting.needs("a name such as 'utf-16le' or 'windows-1252'"))?;
                }
                "delim" | "delimiter" | "sep" if is_csv => options.delimiter = Some(setting.character()?),
                "quote" if is_csv => options.quote = Some(character_or_none()?),
                "escape" if is_csv => options.escape = Some(character_or_none()?),
                "header" if is_csv => options.header = Some(setting.switch()?),
                "names" | "column_names" if is_csv => options.names = setting.texts()?,
                "skip" if is_csv => options.skip = Some(setting.count()?),
                "nullstr" if is_csv => options.nulls = setting.texts()?,
                "decimal_separator" if is_csv => {
                    let mark = setting.character().ok().filter(|mark| b".,".contains(mark));
                    options.decimal_separator = Some(mark.ok_or_else(|| setting.needs("'.' or ','"))?);
                }
                "null_padding" if is_csv => options.null_padding = setting.switch()?,
                "keep_empty_rows" if is_csv => options.keep_empty_rows = Some(setting.switch()?),
                _ => return Err(setting.unknown(&known)),
            }
        }
        if [options.quote.unwrap_or(b'"'), options.escape.unwrap_or(0), 0].map(Some).contains(&options.delimiter) {
            return Err(Error::invalid("the delimiter cannot be the quote, the escape or NUL"));
        }
        Ok(options)
    }

    pub(crate) fn encoding(&self) -> Option<&'static Encoding> {
        let label = self.encoding.as_ref()?.to_lowercase().replace("latin-", "latin");
        Encoding::for_label_no_replacement(label.as_bytes())
    }
}
