//! What Helm refuses in a release as a whole, and its dry run without a client does not notice.

use std::sync::LazyLock;

use regex::Regex;

use super::Upgrade;
use crate::findings::Obstacle;
use crate::helm::flags::Given;
use crate::manifest::{ListFault, Role};

/// Kubernetes' syntax of a label, as `KEY=VALUE`.
static LABEL: LazyLock<Regex> = LazyLock::new(|| {
    let (word, name) = ("[a-z0-9]([-a-z0-9]*[a-z0-9])?", "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?");
    Regex::new(&format!(r"^({word}(\.{word})*/)?{name}=({name})?$")).expect("the pattern is fixed")
});

impl Upgrade {
    /// `validates` is false under `--disable-openapi-validation`.
    pub(super) fn refuse_faulty_lists(&mut self, validates: bool) {
        for list in self.documents.extract_if(.., |document| document.is_faulty_list()) {
            let fault = match list.role {
                Role::FaultyList(ListFault::NoItems) => "has no items",
                Role::FaultyList(ListFault::BadItem) => "has an item that is empty, or is a List itself",
                Role::FaultyList(ListFault::NullItems) if validates => {
                    "has nothing after `items:`, where Helm needs []"
                }
                Role::FaultyList(ListFault::NoApiVersion) if validates => "has no apiVersion",
                _ => continue,
            };
            let place = list.template.map_or_else(|| list.place.to_string(), |template| template.to_string());
            self.rejections.extend(self.by_helm.then(|| Obstacle::new(format!("the List in {place} {fault}"))));
        }
    }
}

/// `--labels` go on the release's record.
pub fn of_labels(flags: &Given) -> impl Iterator<Item = Obstacle> {
    let labels = flags.values_of("labels").flat_map(|list| list.split(',')).map(|label| label.trim_matches('"'));
    labels.filter(|label| !LABEL.is_match(label)).map(|label| {
        let key = label.split('=').next().unwrap_or_default();
        Obstacle::new(format!("{key} in --labels is not a valid label, so Helm cannot store the release"))
    })
}
