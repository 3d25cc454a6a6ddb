//! Tests of the whole engine through the library, linked as one binary.

mod configurations;
mod files;
mod groups;
mod joins;
mod library;
mod limits;
mod memory;
mod parameters;
mod random;
mod session;
mod slt;
mod support;
mod top_k;
mod tpch;
mod windows;
