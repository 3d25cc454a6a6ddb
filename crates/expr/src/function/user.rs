//! Functions that a program defines in Rust. One entry in each table stands for all of them.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Call, Scalar, Signature, signature};
use crate::aggregate::{self, Accumulator};
use crate::{AggregateCall, Column, Error, Expr, Result, Type};

/// What a user's function computes.
#[derive(Clone)]
pub enum Body {
    /// The result for so many rows of the arguments.
    Scalar(Arc<ScalarKernel>),
    Aggregate(Arc<dyn Fn() -> Box<dyn Accumulator> + Send + Sync>),
}

type ScalarKernel = dyn Fn(&[Column], usize) -> Result<Column> + Send + Sync;

pub struct UserFunction {
    pub name: String,
    pub parameters: Vec<Type>,
    pub result: Type,
    pub body: Body,
}

/// It sees NULLs, may fail, and gives equal results for equal arguments.
static ENTRY: Scalar = Scalar::new("", Signature::Derived(|_| None), |args| match args.call.user.as_deref() {
    Some(UserFunction { body: Body::Scalar(kernel), .. }) => kernel(args.columns, args.rows),
    _ => Err(Error::internal("a user's function has no kernel")),
})
.takes_nulls()
.fallible();

impl UserFunction {
    pub fn is_aggregate(&self) -> bool {
        matches!(self.body, Body::Aggregate(_))
    }

    pub fn call(self: Arc<Self>, args: Vec<Expr>) -> Result<Expr> {
        let (args, ty) = (self.converted(args)?, self.result.clone());
        Ok(Expr::Call(Call { function: &ENTRY, args, ty, lambda: None, user: Some(self) }))
    }

    pub fn aggregate_call(self: Arc<Self>, args: Vec<Expr>) -> Result<AggregateCall> {
        let (args, ty) = (self.converted(args)?, self.result.clone());
        Ok(AggregateCall { user: Some(self), ..AggregateCall::of(&aggregate::USER_ENTRY, args, ty) })
    }

    fn converted(&self, args: Vec<Expr>) -> Result<Vec<Expr>> {
        let converts = |(arg, parameter): (&Expr, &Type)| arg.conversion_cost(parameter).is_some();
        if args.len() != self.parameters.len() || !args.iter().zip(&self.parameters).all(converts) {
            return Err(signature::mismatch(&self.name, &args));
        }
        args.into_iter().zip(&self.parameters).map(|(arg, parameter)| arg.cast(parameter)).collect()
    }
}

impl PartialEq for UserFunction {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for UserFunction {}

impl Hash for UserFunction {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl std::fmt::Debug for UserFunction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

const STAYS_HERE: &str = "a Rust closure cannot leave its process";

impl Serialize for UserFunction {
    fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        Err(serde::ser::Error::custom(STAYS_HERE))
    }
}

impl<'de> Deserialize<'de> for UserFunction {
    fn deserialize<D: serde::Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(serde::de::Error::custom(STAYS_HERE))
    }
}
