//! The one error type of the SQL layers. Its variants say whose fault a failure is.

use std::fmt::Display;
use std::path::PathBuf;

use arrow::error::ArrowError;

use crate::without_secrets;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a statement failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The SQL is wrong: its syntax, a name or a type.
    #[error("{message}")]
    Invalid { message: String, span: Option<Span>, hint: Option<String> },
    /// The SQL is valid, but rddql cannot run this construct.
    #[error("{construct} is not supported")]
    Unsupported { construct: String, span: Option<Span> },
    /// A row reached an operation that fails on it: an overflow, a zero divisor, a failed cast.
    #[error("{0}")]
    Data(String),
    /// A file is damaged, or is not what its name says.
    #[error("cannot read {}: {message}", path.display())]
    File { path: PathBuf, message: String },
    /// The operating system refused.
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: std::io::Error },
    /// A step needed more memory than the limit leaves.
    #[error("{0}")]
    OutOfMemory(String),
    /// A task failed outside SQL: in a user's closure, or while it spilled.
    #[error(transparent)]
    Task(Box<dyn std::error::Error + Send + Sync>),
    /// The caller stopped the query.
    #[error("the query was cancelled")]
    Cancelled,
    /// A bug in rddql.
    #[error("internal error: {0}")]
    Internal(String),
}

/// A stretch of SQL text, from `start` up to but not including `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: Position,
    pub end: Position,
}

/// A place in SQL text. Both numbers count from 1, and columns count characters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: usize,
    pub column: usize,
}

impl Error {
    pub fn invalid(message: impl Display) -> Self {
        Self::Invalid { message: without_secrets(&message.to_string()).into(), span: None, hint: None }
    }

    pub fn unsupported(construct: impl Display) -> Self {
        Self::Unsupported { construct: without_secrets(&construct.to_string()).into(), span: None }
    }

    pub fn data(message: impl Display) -> Self {
        Self::Data(message.to_string())
    }

    pub fn internal(message: impl Display) -> Self {
        Self::Internal(message.to_string())
    }

    /// Points the error at `place`, unless it already points at something more exact.
    #[must_use]
    pub fn at(mut self, place: impl Into<Option<Span>>) -> Self {
        if let Self::Invalid { span, .. } | Self::Unsupported { span, .. } = &mut self {
            *span = span.or(place.into());
        }
        self
    }

    /// Adds advice to an [`Error::Invalid`].
    #[must_use]
    pub fn with_hint(mut self, advice: impl Into<Option<String>>) -> Self {
        if let Self::Invalid { hint, .. } = &mut self {
            *hint = advice.into();
        }
        self
    }

    /// The part of the SQL text that is to blame.
    pub fn span(&self) -> Option<Span> {
        match self {
            Self::Invalid { span, .. } | Self::Unsupported { span, .. } => *span,
            _ => None,
        }
    }

    /// What the user might do about it.
    pub fn hint(&self) -> Option<&str> {
        match self {
            Self::Invalid { hint, .. } => hint.as_deref(),
            _ => None,
        }
    }
}

/// The binder has checked the types, so an Arrow kernel that refuses them has met our bug.
impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::internal(error)
    }
}

/// The one of `known` that `wanted` is most likely a misspelling of, if any is close.
pub fn closest(wanted: &str, known: impl IntoIterator<Item = impl ToString>) -> Option<String> {
    let (wanted, known) = (wanted.to_lowercase(), known.into_iter().map(|known| known.to_string()));
    let scored = known.map(|known| (strsim::normalized_damerau_levenshtein(&wanted, &known.to_lowercase()), known));
    scored.filter(|(score, _)| *score >= 0.5).min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, known)| known)
}
