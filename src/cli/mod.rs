//! Each command line becomes the same settings.

mod audit;
mod connection;
pub mod helm_diff;
mod helm_flags;
mod helmfile;
mod pipe;
mod rbac;
mod reporting;
mod rollback;
mod uninstall;
mod upgrade;
mod watch;

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

pub use reporting::{Output, Reporting};
pub use watch::Watch;

use crate::account::Account;
use crate::cluster::Connection;
use crate::helm::Render;
use crate::log;
use crate::plan::ApplyFlags;
use crate::report::{FailOn, Format};
use crate::selector::Rules;
use crate::source;
use crate::source::flux::Checkouts;
use crate::source::installed::Uninstall;
use crate::source::stream::Stream;
use audit::AuditArgs;
use connection::{ConnectionArgs, INSECURE};
use helmfile::HelmfileArgs;
use pipe::PipeArgs;
use rbac::RbacArgs;
use reporting::{ReportArgs, RuleArgs};
use rollback::RollbackArgs;
use uninstall::UninstallArgs;
use upgrade::UpgradeArgs;
use watch::WatchArgs;

const EXAMPLES: &str = "\
Examples:
  kubectl helmdrift upgrade shop ./chart -f prod.yaml    Preview an upgrade
  helm template shop ./chart | kubectl helmdrift -f -    Preview manifests that are already rendered
  kubectl helmdrift -f helmrelease.yaml                  Preview a Flux HelmRelease
  kubectl helmdrift audit -A                             Find what was changed outside Helm";

const EXIT_STATUS: &str = "Exit status: 0 nothing to report, 1 changes or drift, 2 could not check, 3 Helm would fail.";

/// Says what a Helm upgrade will really do, and what has drifted. It never writes to the cluster.
#[derive(Parser)]
#[command(name = "kubectl helmdrift", bin_name = "kubectl helmdrift", display_name = "helmdrift", version)]
#[command(arg = connection::insecure())]
#[command(before_help = EXAMPLES, after_help = EXIT_STATUS, max_term_width = 120)]
#[command(override_usage = "kubectl helmdrift -f FILE [OPTIONS]\n       kubectl helmdrift <COMMAND>")]
#[command(arg_required_else_help = true, subcommand_negates_reqs = true, args_override_self = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    pipe: PipeArgs,
    #[command(flatten, next_help_heading = "Report")]
    report: ReportArgs,
    #[command(flatten, next_help_heading = "Rules")]
    rules: RuleArgs,
    #[command(flatten, next_help_heading = "Cluster")]
    connection: ConnectionArgs,
    /// Log each request and each child process, with its time, to stderr
    #[arg(short, long, global = true, help_heading = None, display_order = 100)]
    verbose: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Preview an upgrade or an install; takes the same arguments as `helm upgrade`
    Upgrade(UpgradeArgs),
    /// Preview a rollback; takes the same arguments as `helm rollback`
    #[command(arg = connection::insecure())]
    Rollback(RollbackArgs),
    /// Preview an uninstall; takes the same arguments as `helm uninstall`
    #[command(arg = connection::insecure())]
    Uninstall(UninstallArgs),
    /// Preview `helmfile apply`, for all its releases and clusters
    #[command(arg = connection::insecure())]
    Helmfile(Box<HelmfileArgs>),
    /// Report the drift of installed releases; needs no chart and no helm
    #[command(arg = connection::insecure())]
    Audit(AuditArgs),
    /// Report drift as it appears and ends, and serve Prometheus metrics
    #[command(arg = connection::insecure())]
    Watch(WatchArgs),
    /// Print the RBAC for an account that can send dry runs but cannot write
    #[command(
        before_help = "Example:\n  kubectl helmdrift rbac --for-serviceaccount ci/helmdrift -n prod > account.yaml"
    )]
    #[command(
        after_help = "The account can read Secrets: those of the namespace that -n names, or else of all namespaces.\n\
                      Webhook configurations, admission policies and aggregated APIs stay read-only, so their changes \
                      are predicted locally."
    )]
    Rbac(RbacArgs),
    /// Print the version
    Version,
}

pub enum Input {
    Manifests {
        files: Vec<PathBuf>,
        recursive: bool,
        stream: Stream,
        checkouts: Checkouts,
    },
    Chart(Render, ApplyFlags),
    Installed {
        releases: Vec<String>,
        all_namespaces: bool,
        selector: String,
    },
    /// Revision 0 is the previous one.
    Rollback {
        release: String,
        revision: u32,
        flags: ApplyFlags,
    },
    Uninstall {
        releases: Vec<String>,
        options: Uninstall,
    },
    Helmfile(source::helmfile::Options),
}

pub struct Settings {
    pub input: Input,
    /// One for each context, and at least one.
    pub connections: Vec<Connection>,
    pub rules: Rules,
    pub reporting: Reporting,
}

pub enum Task {
    Check(Box<Settings>),
    Watch(Box<Watch>),
    Rbac(Account, Box<Connection>),
    Version,
}

pub fn command() -> clap::Command {
    const FOR_REPORTS: &[&str] =
        &["fail_on", "baseline", "summary", "full", "color", "show_secrets", "accept", "all_contexts"];
    const FOR_DRIFT: &[&str] = &["output", "ignore", "ignore_manager", "secret", "config"];
    let root = Cli::command();
    let globals = Vec::from_iter(root.get_arguments().filter(|arg| arg.is_global_set()).cloned());
    // A command's own copy of a global flag takes its place, and so can keep it out of the help.
    let hidden = |is_unused: &dyn Fn(&str) -> bool| {
        Vec::from_iter(globals.iter().filter(|arg| is_unused(arg.get_id().as_str())).map(|arg| arg.clone().hide(true)))
    };
    root.mut_subcommand("watch", |watch| watch.args(hidden(&|id| FOR_REPORTS.contains(&id))))
        .mut_subcommand("rbac", |rbac| rbac.args(hidden(&|id| FOR_REPORTS.contains(&id) || FOR_DRIFT.contains(&id))))
        .mut_subcommand("version", |version| version.args(hidden(&|_| true)))
}

/// A `clap::Error` among the errors may be a request for help.
pub fn parse(arguments: Vec<OsString>) -> Result<Task> {
    let matches = matches(command(), arguments)?;
    let cli = Cli::from_arg_matches(&matches)?;
    if let Some(Command::Version) = cli.command {
        return Ok(Task::Version);
    }
    if cli.verbose {
        log::start();
    }
    ensure!(
        cli.command.is_none() || cli.pipe == PipeArgs::default(),
        "put flags such as -f after the command, as in `kubectl helmdrift upgrade RELEASE CHART -f values.yaml`"
    );
    let mut base = cli.connection.resolve();
    let levels = [Some(&matches), matches.subcommand().map(|(_, matches)| matches)];
    base.insecure |= levels.into_iter().flatten().any(|it| matches!(it.try_get_one(INSECURE), Ok(Some(true))));
    if let Some(Command::Rbac(args)) = cli.command {
        ensure!(!matches.contains_id("output"), "rbac prints YAML to stdout, and takes no --output");
        ensure!(!cli.connection.names_several(), "rbac takes one context");
        base.insecure |= args.insecure_skip_tls_verify;
        return Ok(Task::Rbac(args.resolve(base.namespace.clone()), base.into()));
    }
    if cli.pipe.field_manager.is_none() {
        connection::fill_from_helm_environment(&mut base);
    }
    let default_fail_on = match cli.command {
        Some(Command::Audit(_)) => vec![FailOn::Drift],
        _ => vec![FailOn::Change, FailOn::Reject],
    };
    // First, so that no mistake that is found later leaves an old report in place.
    let reporting = cli.report.resolve(default_fail_on)?;
    if let Some(Command::Watch(args)) = cli.command {
        let connections = cli.connection.for_each_context(base)?;
        return Ok(Task::Watch(args.resolve(connections, cli.rules.resolve()?, &reporting)?.into()));
    }
    let prints_metrics = reporting.outputs.iter().any(|output| output.format == Format::Prometheus);
    ensure!(!prints_metrics || matches!(cli.command, Some(Command::Audit(_))), "only audit prints -o prometheus");
    let input = match cli.command {
        None => cli.pipe.resolve(base.namespace.is_some())?,
        Some(Command::Upgrade(args)) => args.resolve()?,
        Some(Command::Rollback(args)) => args.resolve()?,
        Some(Command::Uninstall(args)) => args.resolve()?,
        Some(Command::Helmfile(args)) => args.resolve(&cli.connection)?,
        Some(Command::Audit(args)) => args.resolve(),
        Some(Command::Rbac(_) | Command::Watch(_) | Command::Version) => unreachable!("it has returned above"),
    };
    let connections = cli.connection.for_each_context(base)?;
    Ok(Task::Check(Settings { input, connections, rules: cli.rules.resolve()?, reporting }.into()))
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
