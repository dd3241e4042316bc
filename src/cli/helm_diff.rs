//! helm-diff's command line. Its callers put flags before and after the subcommand, so all are parsed as one list.

use std::ffi::OsString;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::error::{ContextKind, ErrorKind};
use clap::{ColorChoice, CommandFactory, FromArgMatches, Parser, ValueEnum};
use regex::Regex;

use super::connection::{self, ConnectionArgs, variable};
use super::helm_flags::{self, HelmFlags, optional_value};
use super::reporting::RuleArgs;
use crate::cluster::Connection;
use crate::helm::flags::{self, PassedTo, go_bool};
use crate::helm::{Capabilities, Render};
use crate::plan::ApplyFlags;
use crate::report::helm_diff::{Format, Style};
use crate::rules::Secrets;
use crate::selector::Rules;

/// The first argument, by which `plugin.yaml` selects this mode.
pub const MODE: &str = "helm-diff";
/// The helm-diff whose command line this is. Callers compare it with their minimum.
pub const VERSION: &str = concat!("3.15.11+helmdrift.", env!("CARGO_PKG_VERSION"));

/// The argument on which the program prints its `plugin.yaml`.
pub const MANIFEST_MODE: &str = "helm-plugin-manifest";

/// The legacy format with a plain `command` is the one that every Helm runs: 3.17 skips a `platformCommand`
/// that names no system.
pub fn manifest() -> String {
    let description = "This is helmdrift, in place of helm-diff: previews an upgrade against the live cluster";
    format!(
        "name: diff\nversion: {VERSION}\nusage: \"{description}\"\ndescription: \"{description}\"\n\
         command: ${{HELM_PLUGIN_DIR}}/kubectl-helmdrift {MODE}\n"
    )
}

const USAGE: &str = "helm diff upgrade RELEASE CHART [FLAGS]
       helm diff rollback RELEASE REVISION
       helm diff revision RELEASE REVISION [REVISION]
       helm diff release [NAMESPACE/]RELEASE [NAMESPACE/]RELEASE
       helm diff local CHART CHART
       helm diff version";

const SWITCHES: [(&str, Option<char>, &str); 13] = [
    ("allow-unreleased", None, "A release that does not exist counts as all added"),
    ("detailed-exitcode", None, "Exit with 2 if there are changes"),
    ("include-tests", None, "Also compare test hooks"),
    ("include-crds", None, "Also compare crds/ in `local` and --dry-run=client"),
    ("show-secrets", None, "Print the values of Secrets"),
    ("show-secrets-decoded", None, "Print the values of Secrets, decoded"),
    ("suppress-secrets", Some('q'), "Hide the bodies of Secrets"),
    ("strip-trailing-cr", None, "Do not show carriage returns at the ends of lines"),
    ("color", None, "Always use color"),
    ("no-color", None, "Never use color"),
    ("three-way-merge", None, "Always on: the live cluster is compared"),
    ("normalize-manifests", None, "Always on: objects are compared, and not their text"),
    ("disable-validation", None, "Always on: a kind that the cluster does not know is a warning"),
];

/// helmdrift, as Helm's `diff` plugin: compares with the live cluster by asking the API server for dry runs.
#[derive(Parser)]
#[command(name = "helm diff", bin_name = "helm diff", override_usage = USAGE, args_override_self = true, max_term_width = 120)]
#[command(after_help = "`upgrade` also takes every flag of `helm upgrade`.")]
struct Cli {
    #[arg(hide = true)]
    words: Vec<String>,
    /// diff, simple, json, structured or dyff
    #[arg(long, value_name = "FORMAT")]
    output: Option<String>,
    /// Lines of context around changes [default: all]
    #[arg(short = 'C', long = "context", value_name = "LINES", allow_negative_numbers = true)]
    lines: Option<isize>,
    /// Hide the bodies of a kind
    #[arg(long, value_name = "KIND")]
    suppress: Vec<String>,
    /// Hide the lines that match
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    suppress_output_line_regex: Vec<Regex>,
    /// Show a removed and an added object as one, if at most this share of their lines differs
    #[arg(short = 'D', long, value_name = "FRACTION", default_value_t = 0.0, hide_default_value = true)]
    find_renames: f32,
    /// The Kubernetes version for `local` and --dry-run=client. Otherwise the cluster's is used
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    /// An API for `local` and --dry-run=client. Otherwise the cluster's APIs are used
    #[arg(short, long, value_name = "API")]
    api_versions: Vec<String>,
    /// The release name for `local`
    #[arg(long, value_name = "NAME", default_value = "release")]
    release: String,
    #[command(flatten)]
    flags: HelmFlags,
    #[command(flatten)]
    rules: RuleArgs,
    #[command(flatten)]
    connection: ConnectionArgs,
}

pub enum Comparison {
    Upgrade {
        render: Render,
        flags: ApplyFlags,
        may_be_new: bool,
    },
    /// Two charts, or nothing and one chart, without a cluster.
    Charts {
        old: Option<String>,
        new: Render,
        capabilities: Capabilities,
    },
    Rollback {
        release: String,
        revision: u32,
        flags: ApplyFlags,
    },
    Revisions {
        release: String,
        old: u32,
        new: Option<u32>,
    },
    Releases([String; 2]),
    Version,
}

pub struct Settings {
    pub comparison: Comparison,
    pub connection: Connection,
    pub rules: Rules,
    pub style: Style,
    pub color: ColorChoice,
    pub secrets: Secrets,
    pub includes_hooks: bool,
    pub includes_tests: bool,
    pub includes_crds: bool,
    pub has_detailed_exit_code: bool,
    /// About flags that have no effect here.
    pub notes: Vec<String>,
}

pub fn command() -> clap::Command {
    let switch = |(name, short, help)| {
        optional_value(clap::Arg::new(name).long(name).short(short).help(help).value_name("BOOL")).value_parser(go_bool)
    };
    Cli::command()
        .args(SWITCHES.map(switch))
        .args(helm_flags::args(flags::all()))
        .mut_arg("context", |arg| arg.alias(None).long("kube-context").help("The kubeconfig context"))
        .mut_arg("all_contexts", |arg| arg.hide(true))
        .arg_required_else_help(true)
}

pub fn parse(arguments: Vec<OsString>) -> Result<Settings> {
    let matches = matches_without_unknown_flags(arguments)?;
    let switch = |name: &str| matches.get_one::<bool>(name).copied();
    let is_on = |name: &str| switch(name) == Some(true);
    let mut cli = Cli::from_arg_matches(&matches)?;

    let mut notes = Vec::new();
    if switch("three-way-merge").or(variable("HELM_DIFF_THREE_WAY_MERGE").and_then(|value| go_bool(&value).ok()))
        == Some(false)
    {
        notes.push("the three-way merge cannot be turned off; `helm diff revision` compares stored manifests".into());
    }
    let color = match switch("color").or(variable("HELM_DIFF_COLOR").and_then(|value| go_bool(&value).ok())) {
        _ if is_on("no-color") => ColorChoice::Never,
        Some(true) => ColorChoice::Always,
        Some(false) => ColorChoice::Never,
        None => ColorChoice::Auto,
    };
    if is_on("suppress-secrets") {
        cli.suppress.push("Secret".into());
    }
    let lines = variable("HELM_DIFF_OUTPUT_CONTEXT")
        .map(|lines| lines.parse())
        .transpose()
        .context("HELM_DIFF_OUTPUT_CONTEXT is not a number")?;
    let style = Style {
        format: format(cli.output.or(variable("HELM_DIFF_OUTPUT")))?,
        context: cli.lines.or(lines).and_then(|lines| lines.try_into().ok()),
        suppressed_kinds: cli.suppress,
        suppressed_lines: cli.suppress_output_line_regex,
        find_renames: cli.find_renames,
        strips_carriage_returns: is_on("strip-trailing-cr"),
        decodes_secrets: is_on("show-secrets-decoded"),
    };
    let hides_secrets = style.suppressed_kinds.iter().any(|kind| kind == "Secret");
    let shows_secrets = (is_on("show-secrets") || style.decodes_secrets) && !hides_secrets;

    let includes_hooks = !cli.flags.0.is_on("no-hooks");
    let may_be_new = is_on("allow-unreleased") || cli.flags.0.is_on("install");
    let has_api_versions = !cli.api_versions.is_empty();
    let capabilities = Capabilities::Given { kube_version: cli.kube_version, api_versions: cli.api_versions };
    let comparison = comparison(&cli.words, cli.flags, cli.release, capabilities, may_be_new)?;
    if has_api_versions && matches!(comparison, Comparison::Upgrade { .. }) {
        notes.push(
            "--api-versions has no effect: the upgrade sees the cluster's own APIs, and so does this diff".into(),
        );
    }
    ensure!(!matches.get_flag("all_contexts"), "helm diff checks one context; `kubectl helmdrift` checks several");
    let mut connection = cli.connection.resolve();
    connection::fill_from_helm_environment(&mut connection);
    Ok(Settings {
        comparison,
        connection,
        rules: cli.rules.resolve()?,
        style,
        color,
        secrets: if shows_secrets { Secrets::Shown } else { Secrets::Masked },
        includes_hooks,
        includes_tests: is_on("include-tests"),
        includes_crds: is_on("include-crds"),
        has_detailed_exit_code: is_on("detailed-exitcode"),
        notes,
    })
}

fn format(name: Option<String>) -> Result<Format> {
    let name = name.as_deref().unwrap_or("diff");
    ensure!(
        name != "template" || variable("HELM_DIFF_TPL").is_none(),
        "Go templates (HELM_DIFF_TPL) are not supported; use --output structured, and shape that with jq"
    );
    Format::from_str(name, false)
        .map_err(|_| anyhow!("--output takes diff, simple, json, structured or dyff, not {name:?}"))
}

fn comparison(
    words: &[String],
    flags: HelmFlags,
    local_name: String,
    capabilities: Capabilities,
    may_be_new: bool,
) -> Result<Comparison> {
    const SUBCOMMANDS: [&str; 6] = ["upgrade", "rollback", "revision", "release", "local", "version"];
    let number = |text: &str| text.parse().with_context(|| format!("{text:?} is not a revision number"));
    let mut words: Vec<&str> = words.iter().map(String::as_str).collect();
    if words.first().is_some_and(|word| !SUBCOMMANDS.contains(word)) {
        words.insert(0, "upgrade");
    }
    let for_render = flags.0.0.iter().find(|(flag, _)| flag.passed_to != PassedTo::Neither).map(|(flag, _)| flag.name);
    if let (Some(flag), Some(subcommand @ (&"rollback" | &"revision" | &"release"))) = (for_render, words.first()) {
        bail!("--{flag} is for rendering a chart, which `helm diff {subcommand}` does not do");
    }
    let is_offline = match flags.0.values_of("dry-run").last() {
        Some("client" | "true") => true,
        None | Some("server" | "false" | "none") => false,
        Some(other) => bail!("--dry-run takes client, server, true or false, not {other:?}"),
    };
    // The callers install and create the namespace themselves, and do not pass those flags on.
    let apply_flags = ApplyFlags { install: true, create_namespace: true, ..flags.apply_flags()? };
    Ok(match words[..] {
        ["upgrade", release, chart] if is_offline => {
            Comparison::Charts { old: None, new: flags.render(release.into(), chart.into())?, capabilities }
        }
        ["upgrade", release, chart] => {
            Comparison::Upgrade { render: flags.render(release.into(), chart.into())?, flags: apply_flags, may_be_new }
        }
        ["local", old, new] => {
            Comparison::Charts { old: Some(old.into()), new: flags.render(local_name, new.into())?, capabilities }
        }
        ["rollback", release, revision] => {
            Comparison::Rollback { release: release.into(), revision: number(revision)?, flags: apply_flags }
        }
        ["revision", release, old] => Comparison::Revisions { release: release.into(), old: number(old)?, new: None },
        ["revision", release, old, new] => {
            Comparison::Revisions { release: release.into(), old: number(old)?, new: Some(number(new)?) }
        }
        ["release", old, new] => Comparison::Releases([old.into(), new.into()]),
        ["version"] => Comparison::Version,
        _ => bail!("wrong number of arguments\nUsage: {USAGE}"),
    })
}

/// Under `HELM_DIFF_IGNORE_UNKNOWN_FLAGS`, an unknown flag is dropped, and as in pflag so is the word after it.
fn matches_without_unknown_flags(mut arguments: Vec<OsString>) -> Result<clap::ArgMatches, clap::Error> {
    let ignores = variable("HELM_DIFF_IGNORE_UNKNOWN_FLAGS").is_some_and(|value| value == "true");
    loop {
        let error = match super::matches(command(), arguments.clone()) {
            Err(error) if ignores && error.kind() == ErrorKind::UnknownArgument => error,
            result => return result,
        };
        let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
        let name = |argument: &str| argument.split('=').next().map(str::to_owned);
        let Some(at) = arguments.iter().position(|argument| argument.to_str().and_then(name) == name(&flag)) else {
            return Err(error);
        };
        let is_bare = !arguments.remove(at).to_string_lossy().contains('=');
        if is_bare && arguments.get(at).is_some_and(|next| !next.to_string_lossy().starts_with('-')) {
            arguments.remove(at);
        }
    }
}
