//! How one render of a chart differs from another, line by line.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::diff::{Path, Shape, Step};
use crate::helm::Rendered;
use crate::manifest::{Document, ObjectId, pair_by};

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Place {
    /// As the first render names it. `None` for a new one, or for `NOTES.txt`.
    pub object: Option<ObjectId>,
    pub field: Path,
    line: usize,
}

/// A line that differs. It is empty on the side that lacks it.
pub struct Effect {
    pub place: Place,
    pub old: String,
    pub new: String,
}

type Lines = HashMap<(Path, usize), String>;

pub fn between(first: &Rendered, second: &Rendered) -> Vec<Effect> {
    let notes = [first, second].map(|it| lines(&it.notes.as_str().into(), &Shape::default()));
    let mut effects = compare(None, notes);
    // Not by name, which may be random or come from a value.
    let origin = |document: &Document| (document.template.clone(), document.kind.clone());
    for (_, [old, new]) in pair_by([&first.record.documents, &second.record.documents], origin) {
        for at in 0..old.len().max(new.len()) {
            let sides = [&old, &new].map(|side| side.get(at).copied());
            if sides[0].map(|it| &it.json) != sides[1].map(|it| &it.json) {
                let lines_of = |it: &Document| lines(&it.json.value(), &Shape::of_kind(&it.api_version, &it.kind));
                let sides = sides.map(|side| side.map(lines_of).unwrap_or_default());
                effects.extend(compare(old.get(at).map(|it| it.id()), sides));
            }
        }
    }
    effects
}

fn compare(object: Option<ObjectId>, [old, new]: [Lines; 2]) -> Vec<Effect> {
    let differing: HashSet<_> = old.keys().chain(new.keys()).filter(|at| old.get(at) != new.get(at)).collect();
    let effect = |at: &(Path, usize)| Effect {
        place: Place { object: object.clone(), field: at.0.clone(), line: at.1 },
        old: old.get(at).cloned().unwrap_or_default(),
        new: new.get(at).cloned().unwrap_or_default(),
    };
    differing.into_iter().map(effect).collect()
}

fn lines(root: &Value, shape: &Shape) -> Lines {
    let (mut lines, mut open) = (Lines::new(), vec![(Path::default(), root, shape)]);
    while let Some((path, value, shape)) = open.pop() {
        let children: Vec<(Step, &Value)> = match value {
            Value::Null => continue,
            Value::Object(map) => map.iter().map(|(name, value)| (Step::Field(name.clone()), value)).collect(),
            Value::Array(items) => {
                let steps = shape.steps_of(items).unwrap_or_else(|| (0..items.len()).map(Step::Index).collect());
                steps.into_iter().zip(items).collect()
            }
            scalar => {
                let text = Step::text_of(scalar);
                lines.extend(text.split('\n').enumerate().map(|(at, line)| ((path.clone(), at), line.to_owned())));
                continue;
            }
        };
        open.extend(children.into_iter().map(|(step, value)| (path.join(step.clone()), value, shape.child(&step))));
    }
    lines
}
