//! What the upgrade itself brings along. A dry run cannot see it, so its absence is no failure.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;

use super::allocations::Allocations;
use super::subject::Subject;
use crate::cluster::{Answer, Error, Reason};
use crate::diff::Shape;
use crate::findings::Obstacle;
use crate::manifest::{Document, Role};

#[derive(Default)]
pub struct Arrivals {
    /// The objects that the upgrade applies, by name.
    kinds_by_name: HashMap<String, Vec<Arrival>>,
    pub allocations: Allocations,
    /// Namespaces whose quota or limits change.
    new_limits: HashSet<Option<String>>,
    /// The release that defines a new group and kind, and whether it does so under `crds/`.
    new_crds: HashMap<(String, String), (usize, bool)>,
    changed_crds: HashSet<(String, String)>,
}

struct Arrival {
    /// In lower case.
    kind: String,
    /// The release of an ordinary object, which comes after that release's pre-hooks.
    after_hooks_of: Option<usize>,
}

#[derive(Deserialize)]
struct Crd {
    spec: CrdSpec,
}

#[derive(Deserialize)]
struct CrdSpec {
    group: String,
    names: Named,
    versions: Vec<Named>,
}

#[derive(Deserialize)]
struct Named {
    #[serde(alias = "kind")]
    name: String,
}

/// What a CRD adds to `.Capabilities.APIVersions`, as `apiVersion` and `kind`.
pub fn defined_by(crd: &Document) -> Vec<(String, String)> {
    let Ok(Crd { spec }) = serde_json::from_slice(crd.json.bytes()) else { return Vec::new() };
    spec.versions.iter().map(|version| (format!("{}/{}", spec.group, version.name), spec.names.name.clone())).collect()
}

impl Arrivals {
    pub fn of(subjects: &[Subject]) -> Arrivals {
        let mut arrivals = Arrivals { allocations: Allocations::of(subjects), ..Arrivals::default() };
        for subject in subjects {
            let Some(rendered) =
                subject.rendered.as_ref().filter(|it| it.role != Role::Crd || subject.procedure.installs())
            else {
                continue;
            };
            let (index, stored) = (subject.procedure.index, subject.stored.as_ref());
            let arrival = Arrival {
                kind: rendered.kind.to_lowercase(),
                after_hooks_of: (rendered.role == Role::Object).then_some(index),
            };
            arrivals.kinds_by_name.entry(rendered.name.clone()).or_default().push(arrival);
            if matches!(rendered.kind.as_str(), "LimitRange" | "ResourceQuota")
                && stored.is_some_and(|it| it.json != rendered.json)
            {
                arrivals.new_limits.insert(subject.id.namespace.clone());
            }
            if rendered.is_crd() && stored.is_none_or(|stored| spec_differs(stored, rendered)) {
                for defined in defined_by(rendered) {
                    arrivals.new_crds.insert(defined.clone(), (index, rendered.role == Role::Crd));
                    arrivals.changed_crds.extend(stored.map(|_| defined));
                }
            }
        }
        arrivals
    }

    /// For an object whose kind is not served: why it will be by then, or else why Helm fails.
    pub fn of_kind(&self, subject: &Subject) -> Result<String, Obstacle> {
        let (Document { api_version, kind, .. }, procedure) = (subject.document(), &subject.procedure);
        let unknown = format!("the cluster does not know the kind {kind} in {api_version}");
        let is_built_in = Shape::is_built_in_group(&subject.id.group);
        match self.new_crds.get(&(api_version.clone(), kind.clone())) {
            Some(&(index, false))
                if index == procedure.index && procedure.marks.is_some() && subject.document().role == Role::Object =>
            {
                let obstacle = Obstacle::new(format!(
                    "{unknown}: its CRD is a template, and Helm looks up every kind before it applies any"
                ));
                Err(obstacle.hint("move the CRD to crds/, or install it first"))
            }
            Some(_) => Ok("its CRD comes with the same upgrade".into()),
            None if procedure.installs() && procedure.options.is_piped && procedure.marks.is_some() && !is_built_in => {
                Ok(format!(
                    "{unknown}, so the chart must bring it in crds/; `helm template --include-crds` would show that"
                ))
            }
            None if is_built_in => Err(Obstacle::new(unknown)),
            None => Err(Obstacle::new(unknown).hint("install its CRD first; an upgrade never applies crds/")),
        }
    }

    /// Why an answer, or the lack of one, says nothing about the real upgrade.
    pub fn excuse(&self, subject: &Subject, answer: &Result<Answer, Error>) -> Option<String> {
        let refusal = match answer {
            Ok(answer) => {
                return self
                    .doubt(subject)
                    .filter(|_| answer.warnings.iter().any(|text| text.contains("unknown field")));
            }
            Err(error) => error.status()?,
        };
        let (message, procedure) = (&refusal.message, &subject.procedure);
        if refusal.reason == Reason::Forbidden {
            return Some(NO_RIGHT_TO_PATCH.into());
        }
        if refusal.reason == Reason::DryRunUnsupported {
            return Some(message.clone());
        }
        let is_own_namespace = refusal.details.name == procedure.namespace;
        if refusal.reason == Reason::NamespaceNotFound
            && is_own_namespace
            && procedure.installs()
            && procedure.excuses_namespace
            && procedure.marks.is_some()
        {
            return Some("its namespace does not exist yet".into());
        }
        if refusal.names_missing_object() {
            let lower = message.to_lowercase();
            let words = message.split([' ', '"', '/', ',']);
            let mut named = words.filter_map(|word| self.kinds_by_name.get_key_value(word));
            let runs_first = subject.document().events().contains(&format!("pre-{}", procedure.operation()));
            let is_missing = |Arrival { kind, after_hooks_of }: &&Arrival| {
                lower.contains(kind)
                    && *kind != subject.id.kind.to_lowercase()
                    && !(runs_first && *after_hooks_of == Some(procedure.index))
            };
            if let Some((name, Arrival { kind, .. })) =
                named.find_map(|(name, kinds)| Some((name, kinds.iter().find(is_missing)?)))
            {
                return Some(format!("the {kind} {name} comes with the same upgrade"));
            }
        }
        if refusal.reason == Reason::NodePortAllocated && self.allocations.is_freed_for(subject) {
            return Some("its node port is freed by the same upgrade".into());
        }
        if refusal.reason == Reason::OverLimit && self.new_limits.contains(&subject.id.namespace) {
            return Some("the namespace's limits change in the same upgrade".into());
        }
        self.doubt(subject).filter(|_| refusal.reason == Reason::Invalid)
    }

    pub fn doubt(&self, subject: &Subject) -> Option<String> {
        let document = subject.document();
        let changes = !self.changed_crds.is_empty()
            && self.changed_crds.contains(&(document.api_version.clone(), document.kind.clone()));
        changes.then(|| "its CRD changes in the same upgrade".into())
    }
}

const NO_RIGHT_TO_PATCH: &str = "predicted locally; the verbs patch and create would let the server answer exactly";

fn spec_differs(stored: &Document, rendered: &Document) -> bool {
    #[derive(Deserialize)]
    struct Spec<'a> {
        #[serde(borrow)]
        spec: &'a serde_json::value::RawValue,
    }
    let [stored, rendered] =
        [stored, rendered].map(|crd| serde_json::from_slice::<Spec>(crd.json.bytes()).ok().map(|crd| crd.spec.get()));
    stored != rendered
}
