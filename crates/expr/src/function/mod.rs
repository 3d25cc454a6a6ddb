//! The table of scalar functions and operators.
//!
//! A function is one [`Scalar`] entry beside its kernel. Binding, folding, evaluation, `EXPLAIN` and the reference in
//! `docs/` all read that entry, and rules ask for its properties, never for its name. Entries that share a name are
//! overloads.

mod arithmetic;
mod compose;
mod date_part;
mod datetime;
mod encoding;
mod general;
mod json;
mod lambda;
mod like;
mod list;
mod list_search;
mod math;
mod printf;
mod record;
mod regex;
mod round;
mod rows;
pub(crate) mod signature;
mod strftime;
mod text;
mod to_json;
mod user;

use std::sync::Arc;

pub use date_part::MONTHS;
pub use lambda::{Lambda, lambda_parameters, takes_lambda};
use serde::{Deserialize, Serialize};
pub use signature::{Signature, Types};
pub use strftime::DateFormat;
pub use to_json::{Timestamps, as_json};
pub use user::{Body, UserFunction};

use crate::{Column, Expr, Result, Type};

/// The functions, under the headings of their reference.
pub static TOPICS: &[(&str, &[&[Scalar]])] = &[
    ("Numbers", &[arithmetic::FUNCTIONS, round::FUNCTIONS, math::FUNCTIONS]),
    ("Text", &[text::FUNCTIONS, compose::FUNCTIONS, printf::FUNCTIONS]),
    ("Patterns", &[like::FUNCTIONS, regex::FUNCTIONS]),
    ("Encodings and distances", &[encoding::FUNCTIONS]),
    ("Dates and times", &[datetime::FUNCTIONS, date_part::PARTS, date_part::FUNCTIONS, strftime::FUNCTIONS]),
    ("Lists", &[list::FUNCTIONS, list_search::FUNCTIONS, lambda::FUNCTIONS]),
    ("Structs and maps", &[record::FUNCTIONS]),
    ("JSON", &[json::FUNCTIONS, to_json::FUNCTIONS]),
    ("Any type", &[general::FUNCTIONS]),
];

/// Every scalar function.
pub fn scalars() -> impl Iterator<Item = &'static Scalar> {
    TOPICS.iter().flat_map(|(_, tables)| *tables).copied().flatten()
}

/// Every name and alias.
pub fn names() -> impl Iterator<Item = &'static str> {
    scalars().flat_map(|entry| entry.aliases.iter().copied().chain([entry.name]))
}

/// Whether a scalar function has this lower-case name or alias.
pub fn is_scalar(name: &str) -> bool {
    overloads(name).next().is_some()
}

/// Whether it is a function such as `now()`, to which the binder passes the statement's start as a `TIMESTAMPTZ`.
pub fn reads_clock(name: &str) -> bool {
    overloads(name).any(|entry| entry.reads_clock)
}

/// The entries that a name stands for. An alias on one overload serves them all.
fn overloads(name: &str) -> impl Iterator<Item = &'static Scalar> {
    let aliased: Vec<_> = scalars().filter(|entry| entry.aliases.contains(&name)).map(|entry| entry.name).collect();
    scalars().filter(move |entry| entry.name == name || aliased.contains(&entry.name))
}

/// One overload of a scalar function or operator.
pub struct Scalar {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    /// The parameters, as the reference shows them.
    pub usage: &'static str,
    /// Empty if an earlier overload's covers this one.
    pub doc: &'static str,
    pub signature: Signature,
    /// Whether any NULL argument makes the result NULL.
    pub strict: bool,
    /// Whether equal arguments may give different results.
    pub volatile: bool,
    reads_clock: bool,
    /// Whether the result is JSON, which other JSON functions embed as it is, not as a string.
    gives_json: bool,
    can_fail: fn(&Call) -> bool,
    kernel: Kernel,
}

signature::identify_by_place!(Scalar, scalars);

/// The arguments of a call for some rows. There is at least one row, and no strict function sees a constant NULL.
#[derive(Clone, Copy)]
pub(crate) struct Args<'a> {
    pub call: &'a Call,
    pub columns: &'a [Column],
    pub rows: usize,
}

pub(crate) type PreparedKernel = Box<dyn FnMut(&Args) -> Result<Column> + Send>;

#[derive(Clone, Copy)]
enum Kernel {
    Direct(fn(&Args) -> Result<Column>),
    /// Keeps something from batch to batch: a compiled pattern, for instance.
    Prepared(fn(&Call) -> PreparedKernel),
    Lambda(lambda::Role),
    /// The binder replaces the call by this expression of its arguments.
    Macro(fn(Vec<Expr>) -> Result<Expr>),
}

impl Scalar {
    const fn new(name: &'static str, signature: Signature, kernel: fn(&Args) -> Result<Column>) -> Self {
        Self::with_kernel(name, signature, Kernel::Direct(kernel))
    }

    const fn prepared(name: &'static str, signature: Signature, prepare: fn(&Call) -> PreparedKernel) -> Self {
        Self::with_kernel(name, signature, Kernel::Prepared(prepare))
    }

    /// A function that is defined by others. The result type of its signature is not used.
    const fn rewritten(name: &'static str, signature: Signature, expand: fn(Vec<Expr>) -> Result<Expr>) -> Self {
        Self::with_kernel(name, signature, Kernel::Macro(expand))
    }

    const fn with_kernel(name: &'static str, signature: Signature, kernel: Kernel) -> Self {
        Self {
            name,
            aliases: &[],
            usage: "",
            doc: "",
            signature,
            strict: true,
            volatile: false,
            reads_clock: false,
            gives_json: false,
            can_fail: |_| false,
            kernel,
        }
    }

    const fn doc(self, usage: &'static str, doc: &'static str) -> Self {
        Self { usage, doc, ..self }
    }

    const fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    const fn takes_nulls(self) -> Self {
        Self { strict: false, ..self }
    }

    const fn giving_json(self) -> Self {
        Self { gives_json: true, ..self }
    }

    const fn fallible(self) -> Self {
        self.fails_if(|_| true)
    }

    const fn fails_if(self, can_fail: fn(&Call) -> bool) -> Self {
        Self { can_fail, ..self }
    }

    /// Whether it is written as a symbol, not with parentheses.
    pub fn is_operator(&self) -> bool {
        self.name.starts_with(|first: char| !first.is_alphabetic())
    }
}

/// A function applied to arguments of its parameter types.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Call {
    pub function: &'static Scalar,
    pub args: Vec<Expr>,
    pub ty: Type,
    pub lambda: Option<Arc<Lambda>>,
    pub user: Option<Arc<UserFunction>>,
}

impl Call {
    pub fn name(&self) -> &str {
        self.user.as_ref().map_or(self.function.name, |user| &user.name)
    }

    /// Whether equal arguments may give different results.
    pub fn is_volatile(&self) -> bool {
        self.function.volatile || self.lambda.as_ref().is_some_and(|lambda| lambda.body.is_volatile())
    }

    /// Whether the result is JSON, in which strings are quoted and `null` is not NULL.
    pub(crate) fn gives_json(&self) -> bool {
        self.function.gives_json && self.ty == Type::Text
    }

    pub(crate) fn can_fail(&self) -> bool {
        matches!(self.function.kernel, Kernel::Lambda(lambda::Role::Reduce))
            || (self.function.can_fail)(self)
            || self.lambda.as_ref().is_some_and(|lambda| lambda.body.can_fail())
    }

    pub(crate) fn kernel(&self) -> Result<PreparedKernel> {
        match self.function.kernel {
            Kernel::Direct(kernel) => Ok(Box::new(kernel)),
            Kernel::Prepared(prepare) => Ok(prepare(self)),
            Kernel::Lambda(role) => lambda::prepare(role, self),
            Kernel::Macro(_) => unreachable!("the binder expands macros"),
        }
    }
}

/// The signature of a macro that takes any `N` arguments, and leaves it to its expansion to check them.
fn as_given<const N: usize>(args: &[Expr]) -> Types {
    (args.len() == N).then(|| (args.iter().map(Expr::ty).collect(), Type::Null))
}

pub(crate) fn bind(name: &str, args: Vec<Expr>) -> Result<Expr> {
    let (function, args, ty) = signature::resolve(name, overloads(name).map(|entry| (entry, entry.signature)), args)?;
    match function.kernel {
        Kernel::Macro(expand) => expand(args),
        _ => Ok(Expr::Call(Call { function, args, ty, lambda: None, user: None })),
    }
}
