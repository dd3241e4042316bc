//! How many objects of a kind a namespace has. This decides whether a list from etcd is worth its cost.

use std::sync::Arc;

use crate::cluster::{Api, Cluster};
use crate::task::Memo;

pub struct Counts<'a> {
    cluster: &'a Cluster,
    known: Memo<(Arc<Api>, Option<String>), Option<usize>>,
}

impl<'a> Counts<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Counts { cluster, known: Memo::default() }
    }

    pub async fn is_at_least(&self, api: &Arc<Api>, namespace: Option<&str>, least: usize) -> bool {
        let fetch = async { self.cluster.count(api, namespace).await.ok() };
        self.known.get((api.clone(), namespace.map(str::to_owned)), fetch).await.is_some_and(|count| count >= least)
    }
}
