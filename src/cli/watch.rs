//! The arguments of `watch`.

use anyhow::{Result, bail, ensure};
use clap::Args;

use super::{Output, Reporting};
use crate::cluster::Connection;
use crate::report::Format;
use crate::selector::Rules;

#[derive(Args)]
#[command(
    before_help = "Examples:\n  kubectl helmdrift watch -n prod\n  kubectl helmdrift watch -A --listen :9090 -o json"
)]
pub struct WatchArgs {
    /// Watch the releases of all namespaces
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only releases with these labels, as in `helm list`
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// Serve /metrics, /healthz and /readyz on this address, such as 127.0.0.1:9090
    #[arg(long, value_name = "[HOST]:PORT")]
    listen: Option<String>,
}

pub struct Watch {
    pub all_namespaces: bool,
    pub selector: String,
    pub listen: Option<String>,
    pub prints_json: bool,
    pub connection: Connection,
    pub rules: Rules,
}

impl WatchArgs {
    pub fn resolve(self, mut connections: Vec<Connection>, rules: Rules, reporting: &Reporting) -> Result<Watch> {
        ensure!(connections.len() == 1, "watch takes one context; run one for each cluster");
        ensure!(reporting.baseline.is_none(), "watch takes no --baseline");
        let [Output { format: format @ (Format::Text | Format::Json), file: None }] = reporting.outputs[..] else {
            bail!("watch prints text or json to stdout; --listen serves its metrics")
        };
        Ok(Watch {
            all_namespaces: self.all_namespaces,
            selector: self.selector.unwrap_or_default(),
            listen: self.listen.map(|it| if it.starts_with(':') { format!("0.0.0.0{it}") } else { it }),
            prints_json: format == Format::Json,
            connection: connections.remove(0),
            rules,
        })
    }
}
