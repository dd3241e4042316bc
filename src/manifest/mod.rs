//! Text becomes objects, read as Helm reads it.

mod ambiguity;
mod crd;
mod document;
mod input;
pub mod json;
mod keys;
mod large;
mod pairing;
mod scalar;
mod stream;
pub mod yaml;

pub use ambiguity::is_ambiguous;
pub use crd::{CrdSpec, CrdVersion};
pub use document::{Document, ListFault, ObjectId, Place, Role, are_test_events, group_of};
pub use input::{MAX_INPUT_BYTES, decode, read_inputs, read_limited};
pub use json::Json;
pub use keys::Keys;
pub use pairing::pair_by;
pub use stream::parse;
