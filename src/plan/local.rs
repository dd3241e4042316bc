//! A prediction without the server: the live object, with what the chart changed and with drift undone.
//! It knows nothing of defaults or admission, so it is never marked as verified.

use serde_json::Value;

use super::outcome::Conflict;
use super::release::Standing;
use super::subject::Subject;
use super::versions::Versions;
use crate::cluster::{Verb, Write};
use crate::diff::{Depth, Difference, FieldSet, Locator, Path, Step, bookkeeping, differences, graft, is_blank};
use crate::findings::Method;

pub struct Guess {
    pub object: Value,
    pub conflicts: Vec<Conflict>,
    /// Fields that the kind does not have.
    pub unknown_fields: Vec<Path>,
}

pub fn predict(
    subject: &Subject,
    versions: &Versions,
    rendered: &Value,
    write: Option<&Write>,
    drifted: &FieldSet,
) -> Guess {
    let Versions { live, shape, ownership, .. } = versions;
    let procedure = &subject.procedure;
    let mut object = live.clone();
    if let Some(write) = write.filter(|write| write.verb == Verb::MergePatch) {
        json_patch::merge(&mut object, &write.body.value());
        bookkeeping::strip(&mut object, true);
        bookkeeping::align_empty_maps(live, &mut object);
        return Guess { object, conflicts: Vec::new(), unknown_fields: Vec::new() };
    }

    // Where the chart is as before and nobody interfered, a difference from live is the server's own doing.
    let settled = versions.stored.as_ref().filter(|_| procedure.standing == Standing::Deployed);
    let by_chart = settled.map(|stored| differences(stored, rendered, shape, Depth::Finest));
    let by_chart: Option<FieldSet> = by_chart.map(|found| found.iter().map(|difference| &difference.path).collect());
    // A key dropped from `stringData` stays, so this version is not folded.
    let stored = subject.stored.as_ref().map(|stored| subject.placed(stored));
    let in_stored = versions.finder(stored.as_ref());
    let in_rendered = Locator::new(rendered, shape);
    let server_side = procedure.method == Method::ServerSide;
    let applied = ownership.0.iter().find(|manager| manager.applied && manager.name == procedure.manager);

    let is_set = |difference: &Difference, value: &Value| {
        let is_left_out = by_chart.is_none() && difference.from.is_none() && is_blank(value) && shape.is_built_in();
        let is_filled_in = value == ""
            && difference.from.is_some()
            && !ownership.helm_owns(&difference.path)
            && !drifted.touches(&difference.path);
        let may_differ = by_chart
            .as_ref()
            .is_none_or(|changed| changed.touches(&difference.path) || drifted.touches(&difference.path));
        may_differ && !(is_left_out || is_filled_in || difference.is_respelling(shape))
    };
    let is_removed = |path: &Path| {
        let was_set = in_stored.get(path).is_some() || applied.is_some_and(|manager| manager.fields.at(path).is_some());
        // A client-side patch sends the null of a bare `env:`, which takes all that is there with it.
        let parent = Path(path.0[..path.0.len().saturating_sub(1)].to_vec());
        let is_nulled = !server_side && [path, &parent].iter().any(|path| in_rendered.is_null(path));
        let is_replaced =
            is_nulled || procedure.method == Method::Replace || whole_value(path, versions).0.len() < path.0.len();
        was_set
            && !(server_side
                && ownership.other_owner(path).is_some_and(|other| other.name != procedure.manager)
                && !is_replaced)
            || is_replaced && drifted.touches(path)
    };

    let (mut taken, mut conflicts, mut unknown_fields) = (FieldSet::default(), Vec::new(), Vec::new());
    for difference in differences(live, rendered, shape, Depth::Finest) {
        let path = &difference.path;
        if shape.lacks_path(path) && difference.from.is_none() {
            unknown_fields.push(difference.path);
        } else if difference
            .to
            .filter(|value| !value.is_null())
            .map_or_else(|| is_removed(path), |value| is_set(&difference, value))
        {
            taken.insert(path);
            let whole = whole_value(path, versions);
            let may_conflict = server_side && !procedure.options.force_conflicts && !difference.reordered;
            let owner = ownership.other_owner(&whole).filter(|other| may_conflict && other.name != procedure.manager);
            conflicts
                .extend(owner.map(|other| Conflict { manager: other.name.clone(), field: whole.server_spelling() }));
        }
    }
    graft(&mut object, rendered, &taken, shape);
    bookkeeping::align_empty_maps(live, &mut object);
    Guess { object, conflicts, unknown_fields }
}

/// The atomic map or list that holds `path`, or else `path` itself.
fn whole_value(path: &Path, versions: &Versions) -> Path {
    let mut shape = &versions.shape;
    let is_owned_apart = |step: &&Step| {
        let is_apart = !shape.atomic && !matches!(step, Step::Index(_));
        shape = shape.child(step);
        is_apart
    };
    Path(path.0.iter().take_while(is_owned_apart).cloned().collect())
}
