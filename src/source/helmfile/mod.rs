//! The steps of `helmfile apply`, as helmfile itself works them out.
//!
//! helmfile runs twice, in commands that never deploy. `helmfile diff` prepares the charts and the values, and calls
//! our recorder in place of Helm. `helmfile build` adds what only the upgrade would get, such as `force` and `needs`.
//! `helmfile sync` would show both at once, but it also runs the user's `presync` and `postsync` hooks.

mod call;
mod program;
pub mod recorder;
mod state;

use std::collections::HashSet;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result};

pub use program::{Failure, Options, Program, Run};

use super::flags::apply_flags;
use super::installed::Uninstall;
use crate::helm::flags::Given;
use crate::helm::{Inputs, Render};
use crate::plan::ApplyFlags;
use call::{Call, Verb};
use state::Spec;

/// What helmfile does to one release.
pub struct Step {
    pub name: String,
    /// These three are `None` where Helm's defaults hold.
    pub namespace: Option<String>,
    pub context: Option<String>,
    pub kubeconfig: Option<PathBuf>,
    /// helmfile finishes one stage before it starts the next.
    pub stage: Stage,
    pub action: Action,
    /// What else helmfile does if the release changes.
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stage {
    file: usize,
    /// Uninstalls come first, in the reverse order of `needs`, so theirs are negative.
    rank: isize,
}

pub enum Action {
    Upgrade(Box<ChartUpgrade>),
    Uninstall(Uninstall),
}

pub struct ChartUpgrade {
    pub render: Rc<Render>,
    pub flags: ApplyFlags,
    /// Where helmfile runs Helm.
    pub directory: PathBuf,
    /// `None` for the usual one.
    pub helm: Option<PathBuf>,
    /// With the chart as the helmfile names it. The render may have a temporary copy.
    pub chart_arguments: Option<String>,
}

#[derive(Default)]
pub struct Steps {
    /// In order.
    pub steps: Vec<Step>,
    /// The name and the namespace of each release that helmfile could not prepare.
    pub unprepared: Vec<(String, String, anyhow::Error)>,
}

pub async fn steps(program: &Program<'_>, run: &Run<'_>) -> Result<Steps> {
    let mut found = Steps::default();
    let (calls, specs) = match program.record(run, None).await {
        Err(error) if error.is::<Failure>() => one_at_a_time(program, run, &mut found).await.ok_or(error)?,
        recorded => recorded?,
    };
    let stages = state::stages(&specs);
    let mut seen = HashSet::new();
    for call in calls {
        let alike = specs.iter().zip(&stages).filter(|(spec, _)| spec.name() == call.release);
        let (spec, stage) = alike
            .max_by_key(|(spec, _)| spec.likeness(&call))
            .with_context(|| format!("`helmfile build` does not list the release {}", call.release))?;
        // helmfile also asks whether a release exists for `disableValidationOnInstall`.
        let is_wanted = (call.verb == Verb::Diff) == spec.is_installed();
        if is_wanted && seen.insert((call.release.clone(), call.namespace.clone(), call.context.clone())) {
            found.steps.push(step(call, spec, *stage, program.options)?);
        }
    }
    let place = |step: &Step| (step.stage, step.namespace.clone(), step.name.clone(), step.context.clone());
    found.steps.sort_by_cached_key(place);
    Ok(found)
}

/// helmfile stops at the first release that it cannot prepare, which would hide all others.
/// `None` if the fault is not with some of the releases.
async fn one_at_a_time(program: &Program<'_>, run: &Run<'_>, found: &mut Steps) -> Option<(Vec<Call>, Vec<Spec>)> {
    let releases = program.list(run).await.ok().filter(|releases| releases.len() > 1)?;
    let (mut calls, mut specs) = (Vec::new(), Vec::new());
    for release in releases {
        match program.record(run, Some(&release)).await {
            Ok((its_calls, its_specs)) => {
                calls.extend(its_calls);
                specs.extend(its_specs);
            }
            Err(error) => found.unprepared.push((release.name, release.namespace, error)),
        }
    }
    (!found.unprepared.is_empty() && !calls.is_empty()).then_some((calls, specs))
}

fn step(mut call: Call, spec: &Spec, stage: Stage, options: &Options) -> Result<Step> {
    let action = match call.verb {
        Verb::Diff => {
            // helmfile puts these before the values, which therefore win.
            let mut flags = call::parse_flags(&spec.upgrade_arguments(options)).0;
            flags.append(&mut call.flags.0);
            let flags = Given(flags);
            let inputs = Inputs::read(&flags)?;
            let render = Render { release: call.release.clone(), chart: spec.chart().into(), inputs, flags };
            Action::Upgrade(Box::new(ChartUpgrade {
                flags: apply_flags(&render.flags)?,
                chart_arguments: render.chart_arguments(),
                render: Rc::new(Render { chart: call.chart, ..render }),
                helm: options.helm.clone().or_else(|| spec.helm(&call.directory)),
                directory: call.directory,
            }))
        }
        Verb::List | Verb::Template => {
            let flags = apply_flags(&call::parse_flags(&spec.uninstall_arguments(options)))?;
            Action::Uninstall(Uninstall { flags, ignores_not_found: true, keeps_history: false })
        }
    };
    let Call { release: name, namespace, context, kubeconfig, .. } = call;
    Ok(Step { name, namespace, context, kubeconfig, stage, action, warnings: spec.warnings() })
}
