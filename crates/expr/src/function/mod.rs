//! The table of scalar functions and operators.
//!
//! A function is one [`Scalar`] entry beside its kernel. Binding, folding, evaluation and `EXPLAIN` all read that
//! entry, and rules ask for its properties, never for its name. Entries that share a name are overloads.

mod arithmetic;
mod datetime;
mod like;
mod rows;
pub(crate) mod signature;
mod text;

use serde::{Deserialize, Serialize};
pub use signature::{Signature, Types};

use crate::{Column, Expr, Result, Type};

/// Every scalar function.
pub fn scalars() -> impl Iterator<Item = &'static Scalar> {
    [arithmetic::FUNCTIONS, datetime::FUNCTIONS, like::FUNCTIONS, text::FUNCTIONS].into_iter().flatten()
}

/// One overload of a scalar function or operator.
pub struct Scalar {
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub doc: &'static str,
    pub signature: Signature,
    /// Whether any NULL argument makes the result NULL.
    pub strict: bool,
    /// Whether equal arguments may give different results.
    pub volatile: bool,
    can_fail: fn(&Call) -> bool,
    kernel: Kernel,
}

signature::identify_by_place!(Scalar, scalars);

/// The arguments of a call for some rows. There is at least one row, and no strict function sees a constant NULL.
pub(crate) struct Args<'a> {
    pub call: &'a Call,
    pub columns: &'a [Column],
    pub rows: usize,
}

pub(crate) type PreparedKernel = Box<dyn FnMut(&Args) -> Result<Column> + Send>;

#[derive(Clone, Copy)]
enum Kernel {
    Direct(fn(&Args) -> Result<Column>),
    /// Looks at the call's literal arguments once, to compile a pattern for instance.
    Prepared(fn(&Call) -> PreparedKernel),
}

impl Scalar {
    const fn new(name: &'static str, signature: Signature, kernel: fn(&Args) -> Result<Column>) -> Self {
        Self::with_kernel(name, signature, Kernel::Direct(kernel))
    }

    const fn prepared(name: &'static str, signature: Signature, prepare: fn(&Call) -> PreparedKernel) -> Self {
        Self::with_kernel(name, signature, Kernel::Prepared(prepare))
    }

    const fn with_kernel(name: &'static str, signature: Signature, kernel: Kernel) -> Self {
        Self { name, aliases: &[], doc: "", signature, strict: true, volatile: false, can_fail: |_| false, kernel }
    }

    const fn doc(self, doc: &'static str) -> Self {
        Self { doc, ..self }
    }

    const fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    const fn fallible(self) -> Self {
        self.fails_if(|_| true)
    }

    const fn fails_if(self, can_fail: fn(&Call) -> bool) -> Self {
        Self { can_fail, ..self }
    }

    /// Whether it is written as a symbol, not with parentheses.
    pub fn is_operator(&self) -> bool {
        !self.name.starts_with(char::is_alphabetic)
    }
}

/// A function applied to arguments of its parameter types.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Call {
    pub function: &'static Scalar,
    pub args: Vec<Expr>,
    pub ty: Type,
}

impl Call {
    pub(crate) fn can_fail(&self) -> bool {
        (self.function.can_fail)(self)
    }

    pub(crate) fn kernel(&self) -> PreparedKernel {
        match self.function.kernel {
            Kernel::Direct(kernel) => Box::new(kernel),
            Kernel::Prepared(prepare) => prepare(self),
        }
    }
}

pub(crate) fn bind(name: &str, args: Vec<Expr>) -> Result<Expr> {
    let overloads = scalars().filter(|entry| entry.name == name || entry.aliases.contains(&name));
    let (function, args, ty) = signature::resolve(name, overloads.map(|entry| (entry, entry.signature)), args)?;
    Ok(Expr::Call(Call { function, args, ty }))
}
