//! Parses the flags of `helm upgrade` the way Helm's own parser does.

use anyhow::{Result, bail};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use crate::helm::flags::{self, Given, Takes};
use crate::helm::{Inputs, Render};
use crate::plan::ApplyFlags;

pub struct HelmFlags(pub Given);

/// `strconv.ParseBool`.
pub fn go_bool(text: &str) -> Result<bool, &'static str> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err("expected true or false"),
    }
}

/// `None` for `auto`.
pub fn server_side(value: Option<&str>) -> Result<Option<bool>> {
    match value {
        None | Some("auto") => Ok(None),
        Some("true") => Ok(Some(true)),
        Some("false") => Ok(Some(false)),
        Some(other) => bail!("--server-side takes true, false or auto, and not {other:?}"),
    }
}

/// A flag that stands alone or takes `=VALUE`.
pub fn optional_value(arg: Arg) -> Arg {
    arg.num_args(0..=1).require_equals(true).default_missing_value("true")
}

impl Args for HelmFlags {
    fn augment_args(command: Command) -> Command {
        command.args(flags::all().map(|flag| {
            let short =
                [("values", 'f'), ("install", 'i'), ("labels", 'l')].into_iter().find(|(name, _)| *name == flag.name);
            let arg = Arg::new(flag.name)
                .long(flag.name)
                .short(short.map(|(_, short)| short))
                .hide(true)
                .action(ArgAction::Append);
            match flag.takes {
                Takes::Value => arg.allow_hyphen_values(true),
                Takes::OptionalValue => optional_value(arg),
                Takes::Switch => optional_value(arg).value_parser(|text: &str| go_bool(text).map(|on| on.to_string())),
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for HelmFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let values = |flag: flags::Flag| {
            matches.get_many::<String>(flag.name).into_iter().flatten().map(move |value| (flag, value.clone()))
        };
        Ok(HelmFlags(Given(flags::all().flat_map(values).collect())))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

impl HelmFlags {
    pub fn apply_flags(&self) -> Result<ApplyFlags> {
        let given = &self.0;
        let labels = given.values_of("labels").flat_map(|list| list.split(','));
        Ok(ApplyFlags {
            server_side: server_side(given.values_of("server-side").last())?,
            force_conflicts: given.is_on("force-conflicts"),
            force_replace: given.is_on("force-replace") || given.is_on("force"),
            take_ownership: given.is_on("take-ownership"),
            install: given.is_on("install"),
            create_namespace: given.is_on("create-namespace"),
            no_hooks: given.is_on("no-hooks"),
            disable_openapi_validation: given.is_on("disable-openapi-validation"),
            wait: given.values_of("wait").last().is_some_and(|wait| wait != "hookOnly" && go_bool(wait) != Ok(false))
                || given.is_on("atomic")
                || given.is_on("rollback-on-failure"),
            wait_for_jobs: given.is_on("wait-for-jobs"),
            history_max: given.values_of("history-max").last().and_then(|count| count.parse().ok()),
            orphans_dependents: false,
            labels: labels.map(|label| label.trim_matches('"').to_owned()).collect(),
            given: given.0.iter().map(|(flag, _)| flag.name).collect(),
        })
    }

    pub fn render(self, release: String, chart: String) -> Result<Render> {
        Ok(Render { release, chart, inputs: Inputs::read(&self.0)?, flags: self.0 })
    }
}
