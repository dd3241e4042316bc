//! One report, and one small writer for each format.

mod compact;
mod content;
mod crd_schema;
mod entry;
mod escape;
pub mod event;
mod fields;
pub mod helm_diff;
mod images;
mod json;
mod junit;
mod line;
mod markdown;
mod outline;
mod overview;
pub mod prometheus;
mod shared;
mod summary;
mod text;
mod undo;
mod unified;
mod values;
mod verdict;

use clap::ValueEnum;

pub use json::schema;
pub use line::printable;
pub use summary::Summary;
pub use text::remarks;
pub use verdict::{FailOn, exit_status};

use crate::rules::Report;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Format {
    // `table` and `yaml` are what a `helm upgrade` line may bring along.
    #[value(alias = "table")]
    Text,
    Diff,
    Json,
    Markdown,
    Junit,
    Undo,
    Prometheus,
    #[value(hide = true)]
    Yaml,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub enum Detail {
    /// A line for each object.
    Summary,
    #[default]
    Normal,
    /// Nothing is folded or cut.
    Full,
}

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub detail: Detail,
    pub color: bool,
    pub fail_on: &'a [FailOn],
}

impl Format {
    pub fn prints_bodies(self, detail: Detail) -> bool {
        matches!(self, Format::Diff | Format::Json | Format::Yaml | Format::Undo) || detail == Detail::Full
    }

    pub fn write(self, report: &Report, view: View) -> String {
        match self {
            Format::Text => text::write(report, view),
            Format::Diff => unified::write(report, view),
            Format::Json => escape::json(&json::Report::of(report)),
            Format::Markdown => markdown::write(report, view),
            Format::Junit => junit::write(report, view),
            Format::Undo => undo::write(report),
            Format::Prometheus => prometheus::write(report),
            Format::Yaml => escape::yaml(&json::Report::of(report)),
        }
    }
}
