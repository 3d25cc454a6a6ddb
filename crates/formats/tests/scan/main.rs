//! The scan as its callers see it, on files that the tests write.

mod damage;
mod decoding;
mod generated;
mod listing;
mod skipping;
mod statistics;
mod support;
