//! Field paths, differences and ownership: plain functions on values.

pub mod bookkeeping;
mod compare;
mod defaults;
mod field_set;
mod graft;
mod ownership;
mod path;
pub mod quantity;
mod shape;

pub use compare::{Depth, Difference, differences, is_blank};
pub use field_set::FieldSet;
pub use graft::graft;
pub use ownership::{Manager, Ownership};
pub use path::{Locator, Path, Step};
pub use shape::{Shape, Type};
