//! The arguments of `rollback`.

use anyhow::Result;
use clap::Args;

use super::Input;
use super::helm_flags::{self, HelmFlags};
use crate::helm::flags;

#[derive(Args)]
#[command(args = helm_flags::args(flags::of_rollback()))]
#[command(before_help = "Example:\n  kubectl helmdrift rollback shop 6 -n prod")]
#[command(after_help = "Every flag of `helm rollback` is accepted too, with the same meaning.")]
pub struct RollbackArgs {
    /// The name of the release
    release: String,
    /// The revision to go back to [default: the previous one]
    revision: Option<u32>,
    #[command(flatten)]
    flags: HelmFlags,
}

impl RollbackArgs {
    pub fn resolve(self) -> Result<Input> {
        let revision = self.revision.unwrap_or_default();
        Ok(Input::Rollback { release: self.release, revision, flags: self.flags.apply_flags()? })
    }
}
