//! Turns each kind of input into the `Upgrade`s that the engine plans.

pub mod chart;
pub mod flags;
pub mod flux;
pub mod helmfile;
pub mod installed;
pub mod stream;
