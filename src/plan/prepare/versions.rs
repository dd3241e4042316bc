//! The versions of an object that exists, in the form in which they are compared.

use serde_json::Value;

use super::ObjectPair;
use crate::diff::{Locator, Ownership, Path, Shape, bookkeeping};
use crate::manifest::{Document, Json};

pub struct Versions {
    pub shape: Shape,
    pub ownership: Ownership,
    pub stored: Option<Value>,
    pub rendered: Option<Value>,
    pub live: Value,
}

/// An object from the server, with the `apiVersion` and `kind` that an item of a list lacks.
pub fn whole(object: &Json, like: &Document) -> Result<Value, String> {
    let mut object =
        object.parse().ok().filter(Value::is_object).ok_or("the server's answer cannot be read as an object")?;
    object["apiVersion"] = like.api_version.as_str().into();
    object["kind"] = like.kind.as_str().into();
    Ok(object)
}

/// Finds a path in a version that may not exist.
pub struct Finder<'a>(Option<Locator<'a>>);

impl<'a> Finder<'a> {
    pub fn get(&self, path: &Path) -> Option<&'a Value> {
        self.0.as_ref()?.get(path)
    }
}

impl Versions {
    pub fn new(pair: &ObjectPair, live: &Json) -> Result<Versions, String> {
        let document = pair.document();
        let mut live = whole(live, document)?;
        let ownership = Ownership::of(&live, |manager| pair.plan.installers.has(manager));
        let mut shape = Shape::of_kind(&document.api_version, &document.kind);
        ownership.0.iter().for_each(|manager| shape.learn(&manager.fields));
        pair.strip(&mut live);
        let [stored, rendered] =
            [&pair.stored, &pair.rendered].map(|document| Some(comparable(pair, document.as_ref()?)));
        Ok(Versions { shape, ownership, stored, rendered, live })
    }

    /// A dry run's answer, comparable with the live object.
    pub fn answer(&self, pair: &ObjectPair, answer: &Json) -> Result<Value, String> {
        let mut answer = whole(answer, pair.document())?;
        pair.strip(&mut answer);
        bookkeeping::align_empty_maps(&self.live, &mut answer);
        Ok(answer)
    }

    pub fn finder<'a>(&'a self, version: Option<&'a Value>) -> Finder<'a> {
        Finder(version.map(|version| Locator::new(version, &self.shape)))
    }
}

/// A manifest's object as near to the server's form as is certain without asking.
pub fn comparable(pair: &ObjectPair, document: &Document) -> Value {
    let mut object = pair.stamped(document);
    object["apiVersion"] = pair.document().api_version.as_str().into();
    pair.strip(&mut object);
    bookkeeping::fold_string_data(&mut object);
    object
}
