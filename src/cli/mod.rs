//! Each command line becomes the same settings.

mod connection;
pub mod helm_diff;
mod helm_flags;
mod rbac;
mod reporting;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use clap::error::{ContextKind, ContextValue};
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

pub use reporting::{Output, Reporting};

use crate::account::Account;
use crate::cluster::Connection;
use crate::helm::Render;
use crate::plan::ApplyFlags;
use crate::report::FailOn;
use crate::selector::Rules;
use crate::source::stream::Stream;
use connection::ConnectionArgs;
use helm_flags::HelmFlags;
use rbac::RbacArgs;
use reporting::{ReportArgs, RuleArgs};

const EXAMPLES: &str = "\
Examples:
  helm template shop ./chart | kubectl helmdrift -f -    What would this upgrade do?
  kubectl helmdrift upgrade shop ./chart -f prod.yaml    The same, for any `helm upgrade` line
  kubectl helmdrift audit -A                             What is not as Helm left it?";

const EXIT_STATUS: &str =
    "Exit status: 0 nothing to report, 1 changes or drift, 2 could not check, 3 the upgrade would fail.";

/// Says what a Helm upgrade will really do, and what has drifted. It never writes to the cluster.
#[derive(Parser)]
#[command(name = "kubectl helmdrift", bin_name = "kubectl helmdrift", display_name = "helmdrift", version)]
#[command(before_help = EXAMPLES, after_help = EXIT_STATUS, max_term_width = 120)]
#[command(override_usage = "kubectl helmdrift -f FILE [OPTIONS]\n       kubectl helmdrift <COMMAND>")]
#[command(
    arg_required_else_help = true,
    subcommand_negates_reqs = true,
    args_override_self = true,
    disable_help_subcommand = true
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    pipe: PipeArgs,
    #[command(flatten, next_help_heading = "Report")]
    report: ReportArgs,
    #[command(flatten)]
    rules: RuleArgs,
    #[command(flatten, next_help_heading = "Cluster")]
    connection: ConnectionArgs,
}

#[derive(Subcommand)]
enum Command {
    /// Check a `helm upgrade` line, with its first word replaced
    #[command(
        before_help = "Example:\n  kubectl helmdrift upgrade shop ./chart --install -n prod -f prod.yaml --set image.tag=1.5"
    )]
    #[command(after_help = "Every flag of `helm upgrade` is accepted too, with the meaning that it has there.")]
    Upgrade {
        /// The name of the release
        release: String,
        /// A folder, an archive, a URL, or a reference to a repository or registry
        chart: String,
        #[command(flatten)]
        flags: HelmFlags,
    },
    /// Report the drift of installed releases; needs no chart and no helm
    #[command(before_help = "Examples:\n  kubectl helmdrift audit -A\n  kubectl helmdrift audit shop -n prod")]
    Audit {
        /// The releases to check [default: all]
        #[arg(value_name = "RELEASE")]
        releases: Vec<String>,
        /// Check the releases of all namespaces
        #[arg(short = 'A', long)]
        all_namespaces: bool,
        /// Only releases with these labels, as in `helm list`
        #[arg(short = 'l', long)]
        selector: Option<String>,
        #[arg(long, hide = true)]
        insecure_skip_tls_verify: bool,
    },
    /// Print the manifests of an account that gets exact answers and cannot write
    #[command(
        before_help = "Example:\n  kubectl helmdrift rbac --for-serviceaccount ci/helmdrift -n prod > account.yaml"
    )]
    #[command(
        after_help = "The account can read Secrets: those of the namespace that -n names, or else of all namespaces."
    )]
    Rbac(RbacArgs),
}

#[derive(Args, Default, PartialEq)]
struct PipeArgs {
    /// Manifests: a file, a folder, or - for stdin
    #[arg(short = 'f', long, value_name = "FILE", required = true)]
    filename: Vec<PathBuf>,
    /// Also read the folders within a folder
    #[arg(short = 'R', long)]
    recursive: bool,
    /// The release that the input is for [default: found out]
    #[arg(long, value_name = "NAME")]
    release: Vec<String>,
    /// The input is only a part of the release, so nothing counts as removed
    #[arg(long)]
    partial: bool,
    /// As in `helm upgrade`: true, false or auto
    #[arg(long, value_name = "MODE", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    server_side: Option<String>,
    /// As in `helm upgrade`
    #[arg(long)]
    force_conflicts: bool,
    /// As in `helm upgrade`; --force in Helm 3
    #[arg(long, alias = "force")]
    force_replace: bool,
    /// As in `helm upgrade`
    #[arg(long)]
    take_ownership: bool,
    /// Treat the input as not from Helm, and apply it under this name [default: kubectl]
    #[arg(long, value_name = "NAME", conflicts_with = "release")]
    field_manager: Option<String>,
    #[arg(long, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    insecure_skip_tls_verify: Option<bool>,
}

pub enum Input {
    Manifests { files: Vec<PathBuf>, recursive: bool, stream: Stream },
    Chart(Render, ApplyFlags),
    Installed { releases: Vec<String>, all_namespaces: bool, selector: String },
}

pub struct Settings {
    pub input: Input,
    pub connection: Connection,
    pub rules: Rules,
    pub reporting: Reporting,
}

pub enum Task {
    Check(Box<Settings>),
    Rbac(Account, Box<Connection>),
}

pub fn command() -> clap::Command {
    Cli::command()
}

/// A `clap::Error` among the errors may be a request for help.
pub fn parse(arguments: Vec<OsString>) -> Result<Task> {
    let matches = matches(command(), arguments)?;
    let cli = Cli::from_arg_matches(&matches)?;
    let PipeArgs { insecure_skip_tls_verify, .. } = cli.pipe;
    let mut connection = cli.connection.resolve();
    connection.insecure |= insecure_skip_tls_verify == Some(true);
    if cli.command.is_some() && cli.pipe != (PipeArgs { insecure_skip_tls_verify, ..PipeArgs::default() }) {
        return Err(anyhow!("the flags of the pipe, such as -f, cannot stand before a command"));
    }
    if let Some(Command::Rbac(args)) = cli.command {
        ensure!(!matches.contains_id("output"), "rbac prints YAML to stdout, and takes no --output");
        connection.insecure |= args.insecure_skip_tls_verify;
        return Ok(Task::Rbac(args.resolve(connection.namespace.clone()), connection.into()));
    }
    if cli.pipe.field_manager.is_none() {
        connection::fill_from_helm_environment(&mut connection);
    }
    let default_fail_on = match cli.command {
        Some(Command::Audit { .. }) => vec![FailOn::Drift],
        _ => vec![FailOn::Change, FailOn::Reject],
    };
    // First, so that no mistake that is found later leaves an old report in place.
    let reporting = cli.report.resolve(default_fail_on)?;
    let input = match cli.command {
        None => cli.pipe.resolve(&connection)?,
        Some(Command::Upgrade { release, chart, flags }) => {
            let apply_flags = flags.apply_flags()?;
            Input::Chart(flags.render(release, chart)?, apply_flags)
        }
        Some(Command::Audit { releases, all_namespaces, selector, insecure_skip_tls_verify }) => {
            connection.insecure |= insecure_skip_tls_verify;
            Input::Installed { releases, all_namespaces, selector: selector.unwrap_or_default() }
        }
        Some(Command::Rbac(_)) => unreachable!("it has returned above"),
    };
    Ok(Task::Check(Settings { input, connection, rules: cli.rules.resolve()?, reporting }.into()))
}

impl PipeArgs {
    fn resolve(self, connection: &Connection) -> Result<Input> {
        let flags = ApplyFlags {
            server_side: helm_flags::server_side(self.server_side.as_deref())?,
            force_conflicts: self.force_conflicts,
            force_replace: self.force_replace,
            take_ownership: self.take_ownership,
            install: true,
            create_namespace: true,
            ..ApplyFlags::default()
        };
        let stream = Stream {
            namespace_is_given: connection.namespace.is_some(),
            releases: self.release,
            is_partial: self.partial,
            field_manager: self.field_manager,
            flags,
        };
        Ok(Input::Manifests { files: self.filename, recursive: self.recursive, stream })
    }
}

fn matches(command: clap::Command, arguments: Vec<OsString>) -> Result<clap::ArgMatches, clap::Error> {
    // The value of `--server-side` is optional for kubectl's users, and may be the next argument for Helm's.
    let mut joined: Vec<OsString> = Vec::new();
    for argument in arguments {
        match joined.last_mut().filter(|last| *last == "--server-side") {
            Some(flag) if ["true", "false", "auto"].iter().any(|value| argument == *value) => {
                flag.extend(["=".into(), argument])
            }
            _ => joined.push(argument),
        }
    }
    command.try_get_matches_from(joined).map_err(|mut error| {
        // A stray `password=...` must not be printed back.
        if let Some(ContextValue::String(argument)) = error.get(ContextKind::InvalidArg).cloned()
            && let Some((name, _)) =
                argument.split_once('=').filter(|_| error.kind() == clap::error::ErrorKind::UnknownArgument)
        {
            error.insert(ContextKind::InvalidArg, ContextValue::String(format!("{name}=...")));
            error.remove(ContextKind::Suggested);
        }
        error
    })
}
