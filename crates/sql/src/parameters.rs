//! The values of a statement's parameters. They enter the plan as typed constants, never as text to parse.

use rddql_expr::{Error, Expr, Result, Type, Value};

use crate::ParsedStatement;

/// A value with its type. Text converts to what its place needs, as a literal does.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter(pub Value, pub Type);

/// Values by the name or number that follows `$`.
#[derive(Clone, Debug, Default)]
pub struct Parameters(Vec<(String, Parameter)>);

impl Parameters {
    /// The values of `$1`, `$2` and so on, or of each `?` in turn.
    pub fn positional(values: impl IntoIterator<Item = impl Into<Parameter>>) -> Self {
        Self::named((1..).map(|number: usize| number.to_string()).zip(values))
    }

    /// The values of `$name`s, in any letter case.
    pub fn named(values: impl IntoIterator<Item = (impl AsRef<str>, impl Into<Parameter>)>) -> Self {
        let mut values: Vec<_> =
            values.into_iter().map(|(name, it)| (name.as_ref().to_lowercase(), it.into())).collect();
        values.sort_by(|a, b| a.0.cmp(&b.0));
        Self(values)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn value(&self, name: &str) -> Result<Expr> {
        let found = self.0.binary_search_by(|(known, _)| known.cmp(&name.to_lowercase()));
        let at = found.map_err(|_| Error::invalid(format_args!("the parameter ${name} has no value")))?;
        let Parameter(value, ty) = self.0[at].1.clone();
        Ok(Expr::Literal(value, ty))
    }

    /// A value that nothing reads is most likely in the wrong place.
    pub(crate) fn check_used_by(&self, statement: &ParsedStatement) -> Result<()> {
        let used: foldhash::HashSet<_> = statement.parameters.iter().collect();
        match self.0.iter().find(|(name, _)| !used.contains(name)) {
            Some((name, _)) => Err(Error::invalid(format_args!("the statement has no parameter ${name}"))),
            None => Ok(()),
        }
    }
}

macro_rules! convert {
    ($($rust:ty => $variant:ident, $sql:ident;)*) => {
        $(impl From<$rust> for Parameter {
            fn from(value: $rust) -> Self {
                Self(Value::$variant(value.into()), Type::$sql)
            }
        })*
    };
}

convert! {
    bool => Bool, Bool;
    i32 => Int, Int32;
    i64 => Int, Int64;
    u64 => Int, UInt64;
    f64 => Float, Float64;
    &str => Text, Text;
    String => Text, Text;
    &[u8] => Binary, Binary;
}

impl<T: Into<Parameter>> From<Option<T>> for Parameter {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self(Value::Null, Type::Null), Into::into)
    }
}
