//! The values of the options that `COPY` and the `read_` functions take.

use std::fmt::Display;

use rddql_expr::{Error, Result, Value};

/// An option's lower-case name with its value.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'a>(pub &'a str, pub &'a Value);

impl<'a> Setting<'a> {
    pub fn needs(self, what: impl Display) -> Error {
        Error::invalid(format_args!("the option {} takes {what}", self.0))
    }

    pub fn unknown(self, known: &str) -> Error {
        Error::invalid(format_args!("unknown option \"{}\"", self.0)).with_hint(format!("the options are {known}"))
    }

    pub fn switch(self) -> Result<bool> {
        match self.1 {
            Value::Bool(is_on) => Ok(*is_on),
            Value::Int(number @ (0 | 1)) => Ok(*number == 1),
            Value::Text(word) if let Ok(is_on) = word.to_lowercase().parse() => Ok(is_on),
            _ => Err(self.needs("true or false")),
        }
    }

    pub fn text(self) -> Result<&'a str> {
        self.1.as_text().ok_or_else(|| self.needs("a text"))
    }

    pub fn count(self) -> Result<usize> {
        self.1.as_int().and_then(|count| count.try_into().ok()).ok_or_else(|| self.needs("a count"))
    }

    /// One text, or a list of them.
    pub fn texts(self) -> Result<Vec<String>> {
        let all = if let Value::Nested(parts) = self.1 { parts } else { std::slice::from_ref(self.1) };
        all.iter().map(|part| Ok(Self(self.0, part).text()?.into())).collect()
    }

    /// One ASCII character. A tab may be spelt `\t`.
    pub fn character(self) -> Result<u8> {
        match self.text()?.as_bytes() {
            b"\\t" => Ok(b'\t'),
            &[byte] if byte != b'\n' && byte != b'\r' => Ok(byte),
            _ => Err(self.needs("one ASCII character")),
        }
    }
}
