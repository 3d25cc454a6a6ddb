//! Scalar and aggregate functions that a program defines.

use std::sync::Arc;

use arrow::array::{ArrayRef, BinaryViewArray};
use itertools::Itertools;
use rddql_expr::aggregate::{Accumulator, GroupIds};
use rddql_expr::function::{Body, UserFunction};
use rddql_expr::{Column, Error, Result, Type};
use rddql_rdd::{Codec, Failure, Record, catching_panics};

use crate::Session;

/// An aggregate function, for [`Session::register_aggregate`]. It is given each group's rows in order, NULLs too.
pub trait Aggregate: Send + Sync + 'static {
    /// What is known of a group so far. The default is that of no rows.
    type State: Record + Default;

    /// Adds one row of the arguments, which have the [Arrow types](Type::to_arrow) of the parameters.
    fn add(&self, state: &mut Self::State, args: &[ArrayRef], row: usize) -> Result<(), Failure>;

    /// Adds the state of some later rows.
    fn merge(&self, state: &mut Self::State, later: Self::State) -> Result<(), Failure>;

    /// The result for each of some groups.
    fn finish(&self, states: Vec<Self::State>) -> Result<ArrayRef, Failure>;
}

impl Session {
    /// Defines a scalar function, which is called with a batch of rows at a time, NULLs too.
    ///
    /// Its arguments have the [Arrow types](Type::to_arrow) of `parameters`. It must give equal results for equal
    /// arguments, since it may be called only once for them. It hides any other function of its name.
    ///
    /// ```
    /// use std::sync::Arc;
    /// use rddql::arrow::{array::{AsArray, Int64Array}, datatypes::Int64Type};
    /// use rddql::{Session, Type};
    ///
    /// let session = Session::new()?;
    /// session.register_function("bits", &[Type::Int64], Type::Int64, |args| {
    ///     let bits: Int64Array = args[0].as_primitive::<Int64Type>().unary(|n| n.count_ones().into());
    ///     Ok(Arc::new(bits))
    /// });
    /// assert_eq!(session.sql("SELECT sum(bits(n)) FROM range(8) t(n)")?.collect_as::<(i64,)>()?, [(12,)]);
    /// # Ok::<(), rddql::Error>(())
    /// ```
    pub fn register_function(
        &self,
        name: &str,
        parameters: &[Type],
        result: Type,
        function: impl Fn(&[ArrayRef]) -> Result<ArrayRef, Failure> + Send + Sync + 'static,
    ) {
        let signature = Signature { name: name.into(), parameters: parameters.to_vec(), result };
        let own = signature.clone();
        // The planner calls it too, outside any task, to fold constants.
        let kernel = move |args: &[Column], rows| {
            let args = own.arguments(args)?;
            own.result(catching_panics(|| function(&args)), rows)
        };
        self.define(signature, Body::Scalar(Arc::new(kernel)));
    }

    /// Defines an aggregate function, which also works with `DISTINCT`, `FILTER`, `ORDER BY` and `OVER`.
    pub fn register_aggregate(&self, name: &str, parameters: &[Type], result: Type, aggregate: impl Aggregate) {
        let signature = Signature { name: name.into(), parameters: parameters.to_vec(), result };
        let shared = Arc::new((aggregate, signature.clone()));
        self.define(
            signature,
            Body::Aggregate(Arc::new(move || Box::new(States { of: shared.clone(), states: Vec::new() }))),
        );
    }

    fn define(&self, Signature { name, parameters, result }: Signature, body: Body) {
        self.add_function(UserFunction { name: name.to_lowercase(), parameters, result, body });
    }
}

#[derive(Clone)]
struct Signature {
    name: String,
    parameters: Vec<Type>,
    result: Type,
}

impl Signature {
    fn arguments(&self, columns: &[Column]) -> Result<Vec<ArrayRef>> {
        columns.iter().zip(&self.parameters).map(|(column, ty)| column.to_arrow(ty)).collect()
    }

    /// Checks what the user's code gave.
    fn result(&self, array: Result<ArrayRef, Failure>, rows: usize) -> Result<Column> {
        let (array, Self { name, result, .. }) = (array.map_err(Error::Task)?, self);
        match Type::from_arrow(array.data_type())? {
            _ if array.len() != rows => {
                Err(Error::data(format_args!("{name} gave {} values for {rows} rows", array.len())))
            }
            given if given != *result => Err(Error::data(format_args!("{name} gave {given}, not {result}"))),
            _ => Column::from_arrow(&array, result),
        }
    }
}

/// A user's states for the groups of one table. They travel as bytes.
struct States<A: Aggregate> {
    of: Arc<(A, Signature)>,
    states: Vec<A::State>,
}

impl<A: Aggregate> States<A> {
    fn of_groups(&mut self, count: usize) -> (&A, &mut Vec<A::State>) {
        self.states.resize_with(count, Default::default);
        (&self.of.0, &mut self.states)
    }
}

impl<A: Aggregate> Accumulator for States<A> {
    fn update(&mut self, groups: GroupIds, args: &[Column]) -> Result<()> {
        let args = self.of.1.arguments(args)?;
        let (aggregate, states) = self.of_groups(groups.count);
        (0..)
            .zip(groups.ids)
            .try_for_each(|(row, &id)| aggregate.add(&mut states[id as usize], &args, row))
            .map_err(Error::Task)
    }

    fn merge(&mut self, groups: GroupIds, state: &[Column]) -> Result<()> {
        let ((aggregate, states), encoded) = (self.of_groups(groups.count), state[0].binaries());
        let merge =
            |(bytes, &id): (&[u8], &u32)| aggregate.merge(&mut states[id as usize], postcard::from_bytes(bytes)?);
        encoded.bytes_iter().zip(groups.ids).try_for_each(merge).map_err(Error::Task)
    }

    fn state(mut self: Box<Self>, count: usize) -> Result<Vec<Column>> {
        let encoded: Vec<_> =
            self.of_groups(count).1.iter().map(postcard::to_stdvec).try_collect().map_err(Error::data)?;
        Ok(vec![Column::from_array(BinaryViewArray::from_iter_values(encoded))])
    }

    fn finish(mut self: Box<Self>, count: usize) -> Result<Column> {
        let states = std::mem::take(self.of_groups(count).1);
        self.of.1.result(self.of.0.finish(states), count)
    }

    fn bytes(&self) -> usize {
        (Codec::SERDE.measure.bytes)(&self.states)
    }
}
