//! Reads the output of `helmfile build`, for the settings that `helm upgrade` gets and `helm diff` does not.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use serde_json::Value;

use super::call::Call;
use super::{Options, Stage};
use crate::diff::Step;
use crate::manifest::json::strings;
use crate::manifest::yaml;

/// Settings that become a flag of `helm upgrade` (`flagsForUpgrade`). `force` is `--force-replace` in Helm 4, which
/// means the same.
const UPGRADE_FLAGS: [(&str, &str); 13] = [
    ("force", "force"),
    ("forceConflicts", "force-conflicts"),
    ("serverSide", "server-side"),
    ("takeOwnership", "take-ownership"),
    ("wait", "wait"),
    ("waitForJobs", "wait-for-jobs"),
    ("atomic", "atomic"),
    ("rollbackOnFailure", "atomic"),
    ("historyMax", "history-max"),
    ("skipCRDs", "skip-crds"),
    ("plainHttp", "plain-http"),
    ("recreatePods", "recreate-pods"),
    ("disableOpenAPIValidation", "disable-openapi-validation"),
];
const DEPLOY_EVENTS: [&str; 5] = ["preapply", "presync", "postsync", "preuninstall", "postuninstall"];

/// One entry of `releases`.
pub struct Spec {
    release: Value,
    file: Rc<File>,
}

/// One helmfile, without its releases.
struct File {
    path: String,
    state: Value,
}

pub fn parse(output: &str) -> Result<Vec<Spec>> {
    let mut specs = Vec::new();
    for part in format!("\n{output}").split("\n---\n#  Source: ").skip(1) {
        let (path, text) = part.split_once('\n').unwrap_or((part, ""));
        // The parser's message could quote a value.
        let state = yaml::load(text).ok().and_then(|documents| documents.into_iter().next());
        let mut state = state.context("cannot read the output of `helmfile build`")?;
        let releases = state.get_mut("releases").map(Value::take);
        let file = Rc::new(File { path: path.into(), state });
        if let Some(Value::Array(releases)) = releases {
            specs.extend(releases.into_iter().map(|release| Spec { release, file: file.clone() }));
        }
    }
    Ok(specs)
}

/// helmfile takes one file after the other, and within a file each release after those that it needs.
pub fn stages(specs: &[Spec]) -> Vec<Stage> {
    let needed: Vec<Vec<_>> =
        specs.iter().map(|spec| (0..specs.len()).filter(|&other| spec.needs(&specs[other])).collect()).collect();
    let mut depths = vec![0; specs.len()];
    // helmfile has refused a cycle, so this settles within as many rounds as there are releases.
    for _ in specs {
        let depth = |needed: &Vec<usize>| needed.iter().map(|&other| depths[other] + 1).max().unwrap_or(0);
        let next: Vec<isize> = needed.iter().map(depth).collect();
        if std::mem::replace(&mut depths, next) == depths {
            break;
        }
    }
    let stage = |(spec, depth): (&Spec, isize)| Stage {
        file: specs.iter().position(|other| other.file.path == spec.file.path).unwrap_or_default(),
        rank: if spec.is_installed() { depth } else { -1 - depth },
    };
    specs.iter().zip(depths).map(stage).collect()
}

impl Spec {
    pub fn name(&self) -> &str {
        self.release["name"].as_str().unwrap_or_default()
    }

    pub fn chart(&self) -> &str {
        self.release["chart"].as_str().unwrap_or_default()
    }

    pub fn is_installed(&self) -> bool {
        self.release["installed"] != false
    }

    /// `namespace` or `kubeContext`, which the file or the command line can override for all releases.
    fn place(&self, key: &str) -> Option<&str> {
        self.file.state[key].as_str().or(self.release[key].as_str())
    }

    /// The release's own setting, else that of `helmDefaults`.
    fn setting(&self, key: &str) -> &Value {
        self.release.get(key).filter(|value| !value.is_null()).unwrap_or(&self.file.state["helmDefaults"][key])
    }

    /// Tells apart releases of the same name. An entry that names no context gets one from its environment.
    pub fn likeness(&self, call: &Call) -> (bool, u8) {
        let default = self.file.state["helmDefaults"]["kubeContext"].as_str();
        let context = match self.place("kubeContext") {
            Some(own) if Some(own) == call.context.as_deref() => 3,
            Some(_) => 0,
            None if default == call.context.as_deref() => 2,
            None => 1,
        };
        (self.place("namespace") == call.namespace.as_deref(), context)
    }

    /// Each of `needs` is `[[CONTEXT/]NAMESPACE/]NAME`, where the release's own fill the gaps.
    fn needs(&self, other: &Spec) -> bool {
        let is_other = |need: &str| {
            let mut parts = need.rsplitn(3, '/');
            parts.next() == Some(other.name())
                && ["namespace", "kubeContext"].into_iter().all(|key| {
                    parts.next().or(self.place(key)).unwrap_or_default() == other.place(key).unwrap_or_default()
                })
        };
        self.file.path == other.file.path && strings(&self.release["needs"]).any(is_other)
    }

    /// `helmBinary`, unless it is the usual one.
    pub fn helm(&self, directory: &Path) -> Option<PathBuf> {
        let name = self.file.state["helmBinary"].as_str().filter(|name| *name != "helm")?;
        Some(if name.contains(std::path::is_separator) { directory.join(name) } else { name.into() })
    }

    pub fn upgrade_arguments(&self, options: &Options) -> Vec<String> {
        let mut arguments = vec!["--install".to_owned()];
        if *self.setting("createNamespace") != false {
            arguments.push("--create-namespace".into());
        }
        for (key, flag) in UPGRADE_FLAGS {
            let value = self.setting(key);
            if !value.is_null() && (*value != false || key == "serverSide") {
                arguments.push(format!("--{flag}={}", Step::text_of(value)));
            }
        }
        let repository = self.chart().split('/').next();
        let mut repositories = self.file.state["repositories"].as_array().into_iter().flatten();
        if repositories.any(|it| it["name"].as_str() == repository && it["plainHttp"] == true) {
            arguments.push("--plain-http".into());
        }
        arguments.extend_from_slice(&options.for_upgrade);
        let own = Vec::from_iter(strings(&self.file.state["helmDefaults"]["syncArgs"])).join(" ");
        arguments.extend(options.sync_args.as_ref().unwrap_or(&own).split_whitespace().map(String::from));
        arguments
    }

    pub fn uninstall_arguments(&self, options: &Options) -> Vec<String> {
        let cascade =
            self.release["cascade"].as_str().or(options.cascade.as_deref()).or(self.setting("cascade").as_str());
        let for_every_call = strings(&self.file.state["helmDefaults"]["args"]).flat_map(str::split_whitespace);
        cascade.map(|it| format!("--cascade={it}")).into_iter().chain(for_every_call.map(String::from)).collect()
    }

    pub fn has_hook(&self, event: &str) -> bool {
        let mut hooks = self.release["hooks"].as_array().into_iter().flatten();
        hooks.any(|hook| strings(&hook["events"]).any(|own| own == event))
    }

    /// What helmfile itself does when it deploys this release.
    pub fn warnings(&self) -> Vec<String> {
        let is_due = |event: &&str| self.has_hook(event) && !(self.is_installed() && event.ends_with("uninstall"));
        let due = Vec::from_iter(DEPLOY_EVENTS.into_iter().filter(is_due)).join(", ");
        let mut warnings = Vec::new();
        if !due.is_empty() {
            warnings.push(format!("the helmfile has hooks for it ({due}), whose effects are not in this plan"));
        }
        if self.is_installed() && self.release["updateStrategy"] == "reinstallIfForbidden" {
            warnings
                .push("if the server forbids an update, helmfile uninstalls the release and installs it again".into());
        }
        warnings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uninstalls_come_first_and_needs_order_the_rest() {
        let output = "---\n#  Source: /a.yaml\n\nreleases:\n\
            - {name: app, namespace: x, needs: [db, z/crds]}\n\
            - {name: db, namespace: x, needs: [z/crds]}\n\
            - {name: crds, namespace: z}\n\
            - {name: crds, namespace: x, installed: false, needs: [base]}\n\
            - {name: base, namespace: x, installed: false}\n\
            ---\n#  Source: /b.yaml\n\nreleases: [{name: last}]\n";
        let found = Vec::from_iter(stages(&parse(output).unwrap()).iter().map(|stage| (stage.file, stage.rank)));
        assert_eq!(found, [(0, 2), (0, 1), (0, 0), (0, -2), (0, -1), (5, 0)]);
    }
}
