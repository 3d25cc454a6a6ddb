//! Tests of the whole engine through the library, linked as one binary.

mod groups;
mod joins;
mod session;
mod support;
mod tpch;
