//! The arguments of `audit`.

use clap::Args;

use super::Input;

#[derive(Args)]
#[command(
    before_help = "Examples:\n  kubectl helmdrift audit -A\n  kubectl helmdrift audit shop -n prod --all-contexts"
)]
pub struct AuditArgs {
    /// The releases to check [default: all]
    #[arg(value_name = "RELEASE")]
    releases: Vec<String>,
    /// Check the releases of all namespaces
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only releases with these labels, as in `helm list`
    #[arg(short = 'l', long)]
    selector: Option<String>,
}

impl AuditArgs {
    pub fn resolve(self) -> Input {
        let AuditArgs { releases, all_namespaces, selector } = self;
        Input::Installed { releases, all_namespaces, selector: selector.unwrap_or_default() }
    }
}
