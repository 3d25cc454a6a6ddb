//! Properties that hold for every entry of the function tables, linked as one binary.

mod aggregates;
mod reference;
mod samples;
mod scalars;
