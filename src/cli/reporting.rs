//! The flags that say what is reported, and where.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ColorChoice, ValueEnum};

use crate::findings::RiskKind;
use crate::report::{Detail, FailOn, Format};
use crate::rules::{Baseline, Secrets};
use crate::selector::{Acceptance, Rule, Rules};

#[derive(Args)]
pub struct ReportArgs {
    /// text, diff, json, markdown, junit, undo or prometheus. Add =FILE to write to a file. May be repeated
    #[arg(short, long, global = true, value_name = "FORMAT[=FILE]", value_parser = Output::parse)]
    output: Vec<Output>,
    /// Exit with an error on these: change, drift, reject (Helm would fail), or a kind of risk such as destroy [default: change,reject; audit: drift]
    #[arg(long, global = true, value_name = "LIST", value_delimiter = ',', hide_possible_values = true)]
    fail_on: Vec<FailOn>,
    /// Report only what is new since this earlier -o json report
    #[arg(long, global = true, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Show one line for each object
    #[arg(long, global = true, conflicts_with = "full")]
    summary: bool,
    /// Show every field, and the whole of added and removed objects
    #[arg(long, global = true)]
    full: bool,
    /// Use color: auto, always or never
    #[arg(
        long,
        alias = "colour",
        global = true,
        value_name = "WHEN",
        default_value = "auto",
        hide_possible_values = true
    )]
    color: ColorChoice,
    /// Print secrets in place of their masks
    #[arg(long, global = true)]
    show_secrets: bool,
}

#[derive(Args)]
pub struct RuleArgs {
    /// Ignore objects or fields: KIND[/NAME][:PATH], with * as a wildcard
    #[arg(long, global = true, value_name = "RULE")]
    ignore: Vec<String>,
    /// Ignore the drift that this field manager caused
    #[arg(long, global = true, value_name = "NAME")]
    ignore_manager: Vec<String>,
    /// Accept a kind of risk on some objects, as in exposure=Service/web
    #[arg(long, global = true, value_name = "RISK[=RULE]")]
    accept: Vec<String>,
    /// Also mask these fields. RULE is written as for --ignore
    #[arg(long, global = true, value_name = "RULE")]
    secret: Vec<String>,
    /// The file to read rules from [default: .helmdrift.yaml]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub format: Format,
    /// `None` for stdout.
    pub file: Option<PathBuf>,
}

pub struct Reporting {
    pub outputs: Vec<Output>,
    pub fail_on: Vec<FailOn>,
    pub baseline: Option<Baseline>,
    pub detail: Detail,
    pub color: ColorChoice,
    pub secrets: Secrets,
}

impl Output {
    fn parse(text: &str) -> Result<Output, &'static str> {
        let (format, file) = text.split_once('=').map_or((text, None), |(format, file)| (format, Some(file.into())));
        Ok(Output {
            format: Format::from_str(format, true)
                .map_err(|_| "expected text, diff, json, markdown, junit, undo or prometheus")?,
            file,
        })
    }
}

impl ReportArgs {
    /// Empties the report files, so that a run that ends early cannot leave the last run's report in them.
    pub fn resolve(self, default_fail_on: Vec<FailOn>) -> Result<Reporting> {
        let (mut outputs, mut for_stdout): (Vec<_>, Vec<_>) =
            self.output.into_iter().partition(|output| output.file.is_some());
        outputs.push(for_stdout.pop().unwrap_or(Output { format: Format::Text, file: None }));
        for file in outputs.iter().filter_map(|output| output.file.as_ref()).filter(|file| file.is_file()) {
            let is_baseline =
                self.baseline.as_ref().is_some_and(|it| it.canonicalize().ok() == file.canonicalize().ok());
            ensure!(!is_baseline, "--output would overwrite the baseline {}", file.display());
            std::fs::write(file, "").with_context(|| format!("cannot write {}", file.display()))?;
        }
        let undoes = outputs.iter().any(|output| output.format == Format::Undo);
        ensure!(!undoes || self.baseline.is_none(), "-o undo takes no --baseline; leave drift in place with --ignore");
        Ok(Reporting {
            outputs,
            fail_on: if self.fail_on.is_empty() { default_fail_on } else { self.fail_on },
            baseline: self.baseline.as_deref().map(Baseline::read).transpose()?,
            detail: if self.summary {
                Detail::Summary
            } else if self.full {
                Detail::Full
            } else {
                Detail::Normal
            },
            color: self.color,
            secrets: if self.show_secrets { Secrets::Shown } else { Secrets::Masked },
        })
    }
}

impl RuleArgs {
    pub fn resolve(self) -> Result<Rules> {
        let mut rules = Rules::load(self.config.as_deref())?;
        let by_path = self.ignore.iter().map(|selector| Rule::new(Some(selector), None));
        for rule in by_path.chain(self.ignore_manager.iter().map(|manager| Rule::new(None, Some(manager)))) {
            let mut rule = rule?;
            rule.selector.is_from_flag = true;
            rules.ignore.push(rule);
        }
        for text in &self.accept {
            let mut rule = Acceptance::parse(text)?;
            rule.selector.is_from_flag = true;
            rules.accept.push(rule);
        }
        let kinds = RiskKind::ALL.map(RiskKind::name);
        if let Some(rule) = rules.accept.iter().find(|rule| !kinds.contains(&rule.risk.as_str())) {
            bail!("cannot accept the risk {:?}; the kinds are {}", rule.risk, kinds.join(", "));
        }
        self.secret.iter().try_for_each(|selector| rules.add_secret(selector))?;
        Ok(rules)
    }
}
