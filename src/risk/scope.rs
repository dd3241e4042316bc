//! All the objects that a risk may depend on, indexed on first use.

use std::cell::OnceCell;
use std::collections::HashMap;

use super::network_policy::Policy;
use super::object::Object;
use super::privilege::Accounts;
use super::routes::Route;
use super::workload::Workload;
use crate::findings::Release;

type ByNamespace<'a, T> = HashMap<Option<&'a str>, Vec<T>>;

#[derive(Default)]
pub struct Scope<'a> {
    releases: &'a [Release],
    workloads: OnceCell<ByNamespace<'a, Workload<'a>>>,
    policies: OnceCell<ByNamespace<'a, Policy<'a>>>,
    routes: OnceCell<Vec<[Route; 2]>>,
    accounts: OnceCell<Accounts<'a>>,
}

impl<'a> Scope<'a> {
    pub fn of(releases: &'a [Release]) -> Self {
        Scope { releases, ..Scope::default() }
    }

    /// The objects and hooks that the report shows, in its order.
    pub fn listed(&self) -> impl Iterator<Item = Object<'a>> + use<'a> {
        self.releases.iter().flat_map(|release| release.resources().map(move |resource| Object { release, resource }))
    }

    /// Also what ignore rules left out: an ignored Deployment still serves its Service.
    fn all(&self) -> impl Iterator<Item = Object<'a>> + use<'a> {
        let unlisted = |release: &'a Release| release.unlisted.iter().map(move |resource| Object { release, resource });
        self.listed().chain(self.releases.iter().flat_map(unlisted))
    }

    /// The workloads in the namespace of `object`, without hooks.
    pub fn workloads_beside(&self, object: Object<'a>) -> &[Workload<'a>] {
        self.beside(object, &self.workloads, Workload::of)
    }

    pub fn policies_beside(&self, object: Object<'a>) -> &[Policy<'a>] {
        self.beside(object, &self.policies, Policy::of)
    }

    /// Each route before and after.
    pub fn routes(&self) -> &[[Route; 2]] {
        self.routes.get_or_init(|| self.all().filter(|object| !object.is_hook()).filter_map(Route::both).collect())
    }

    pub fn accounts(&self) -> &Accounts<'a> {
        self.accounts.get_or_init(|| Accounts::of(self.all()))
    }

    fn beside<'s, T>(
        &self,
        object: Object<'a>,
        index: &'s OnceCell<ByNamespace<'a, T>>,
        read: fn(Object<'a>) -> Option<T>,
    ) -> &'s [T] {
        let index = index.get_or_init(|| {
            let mut index = ByNamespace::new();
            for object in self.all().filter(|object| !object.is_hook()) {
                index.entry(object.resource.namespace.as_deref()).or_default().extend(read(object));
            }
            index
        });
        index.get(&object.resource.namespace.as_deref()).map_or(&[], Vec::as_slice)
    }
}
