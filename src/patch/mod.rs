//! The patches that Helm computes for a client-side upgrade: plain functions on values.

pub mod apply;
pub mod merge;
pub mod strategic;
