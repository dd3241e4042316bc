//! Parses Helm's flags the way Helm's own parser does.

use anyhow::Result;
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use crate::helm::flags::{self, Flag, Given, Takes, go_bool};
use crate::helm::{Inputs, Render};
use crate::plan::ApplyFlags;
use crate::source;

/// The flags that were given, of those that the command declares with [`args`].
pub struct HelmFlags(pub Given);

/// A flag that stands alone or takes `=VALUE`.
pub fn optional_value(arg: Arg) -> Arg {
    arg.num_args(0..=1).require_equals(true).default_missing_value("true")
}

pub fn args(flags: impl Iterator<Item = Flag>) -> impl Iterator<Item = Arg> {
    flags.map(|flag| {
        let arg = Arg::new(flag.name).long(flag.name).short(flag.short()).hide(true).action(ArgAction::Append);
        match flag.takes {
            Takes::Value => arg.allow_hyphen_values(true),
            Takes::OptionalValue => optional_value(arg),
            Takes::Switch => optional_value(arg).value_parser(|text: &str| go_bool(text).map(|on| on.to_string())),
        }
    })
}

impl Args for HelmFlags {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for HelmFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let values = |flag: Flag| {
            let given = matches.try_get_many::<String>(flag.name).ok().flatten();
            given.into_iter().flatten().map(move |value| (flag, value.clone()))
        };
        Ok(HelmFlags(Given(flags::of_any_command().flat_map(values).collect())))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

impl HelmFlags {
    pub fn apply_flags(&self) -> Result<ApplyFlags> {
        source::flags::apply_flags(&self.0)
    }

    pub fn render(self, release: String, chart: String) -> Result<Render> {
        Ok(Render { release, chart, inputs: Inputs::read(&self.0)?, flags: self.0 })
    }
}
