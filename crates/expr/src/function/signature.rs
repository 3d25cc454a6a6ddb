//! Signatures, and the choice among the overloads of a name. Scalar and aggregate functions share both.

use itertools::Itertools;

use crate::{Error, Expr, Result, Type};

/// The types of the parameters and of the result, or `None` if the overload declines the arguments.
pub type Types = Option<(Vec<Type>, Type)>;

/// What a function takes and gives.
#[derive(Clone, Copy)]
pub enum Signature {
    /// These parameter types, and this result type.
    Fixed(&'static [Type], &'static Type),
    /// As `Fixed`, but only this many of the parameters are required.
    Optional(&'static [Type], usize, &'static Type),
    /// Types that depend on the arguments.
    Derived(fn(&[Expr]) -> Types),
}

impl Signature {
    fn types(&self, args: &[Expr]) -> Types {
        match *self {
            Self::Fixed(parameters, result) => Some((parameters.to_vec(), result.clone())),
            Self::Optional(parameters, required, result) => {
                Some((parameters.get(..args.len().max(required))?.to_vec(), result.clone()))
            }
            Self::Derived(derive) => derive(args),
        }
    }

    /// The types, if `args` convert to the parameters implicitly. Derived signatures build on others with it.
    pub(crate) fn accept(&self, args: &[Expr]) -> Types {
        let converts = |(arg, parameter): (&Expr, &Type)| arg.conversion_cost(parameter).is_some();
        self.types(args)
            .filter(|(parameters, _)| parameters.len() == args.len() && args.iter().zip(parameters).all(converts))
    }
}

/// Picks the overload whose parameters `args` reach most cheaply, the first among equals, and converts them.
pub(crate) fn resolve<F>(
    name: &str,
    overloads: impl Iterator<Item = (F, Signature)>,
    args: Vec<Expr>,
) -> Result<(F, Vec<Expr>, Type)> {
    let mut overloads = overloads.peekable();
    if overloads.peek().is_none() {
        return Err(Error::invalid(format_args!("unknown function \"{name}\"")));
    }
    let candidates = overloads.filter_map(|(function, signature)| {
        let (parameters, result) = signature.types(&args).filter(|(parameters, _)| parameters.len() == args.len())?;
        // A derived signature has judged the arguments itself, and may ask for any cast.
        let unlisted = matches!(signature, Signature::Derived(_)).then_some(4);
        let costs = args.iter().zip(&parameters).map(|(arg, parameter)| arg.conversion_cost(parameter).or(unlisted));
        Some((costs.sum::<Option<u32>>()?, function, parameters, result))
    });
    let Some((_, function, parameters, result)) = candidates.min_by_key(|(cost, ..)| *cost) else {
        return Err(mismatch(name, &args));
    };
    let args = args.into_iter().zip(&parameters).map(|(arg, parameter)| arg.cast(parameter)).collect::<Result<_>>()?;
    Ok((function, args, result))
}

pub(crate) fn mismatch(name: &str, args: &[Expr]) -> Error {
    Error::invalid(format_args!("\"{name}\" does not take ({})", args.iter().map(Expr::ty).join(", ")))
}

/// Makes a table's entries comparable and serialisable by their place in it, so that plans can hold them.
macro_rules! identify_by_place {
    ($entry:ty, $table:path) => {
        impl PartialEq for $entry {
            fn eq(&self, other: &Self) -> bool {
                std::ptr::eq(self, other)
            }
        }

        impl Eq for $entry {}

        impl std::hash::Hash for $entry {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.name.hash(state);
            }
        }

        impl std::fmt::Debug for $entry {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.name)
            }
        }

        impl serde::Serialize for $entry {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let overload = $table().filter(|entry| entry.name == self.name).position(|entry| entry == self);
                (self.name, overload).serialize(serializer)
            }
        }

        impl<'de> serde::Deserialize<'de> for &'static $entry {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let (name, overload) = <(String, Option<usize>)>::deserialize(deserializer)?;
                let entry = overload.and_then(|place| $table().filter(|entry| entry.name == name).nth(place));
                entry.ok_or_else(|| serde::de::Error::custom(format_args!("unknown function \"{name}\"")))
            }
        }
    };
}

pub(crate) use identify_by_place;
