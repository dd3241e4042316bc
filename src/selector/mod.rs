//! The user's rules, and the patterns in which they name objects and fields. `plan` and `rules` both read them.

mod accept;
mod config;
mod kinds;
mod mistakes;
mod object;
mod pattern;

pub use accept::Acceptance;
pub use config::{Rule, Rules, is_secret_kind};
pub use object::Selector;
pub use pattern::Pattern;
