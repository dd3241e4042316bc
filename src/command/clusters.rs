//! Runs one check on several clusters in parallel.

use anyhow::Result;
use futures_util::future::join_all;

use super::session::Session;
use crate::cluster::Connection;
use crate::findings::ClusterFindings;

/// Each context, with its session or the reason why it has none.
pub struct Clusters(Vec<(Option<String>, Result<Session>)>);

impl Clusters {
    pub async fn open(connections: Vec<Connection>) -> Clusters {
        let open = async |connection: Connection| (connection.context.clone(), Session::open(connection).await);
        Clusters(join_all(connections.into_iter().map(open)).await)
    }

    /// Gives each cluster its own copy of `input`. Among several, one that fails is a finding and hides no other.
    pub async fn check<T: Clone>(
        self,
        input: T,
        work: impl AsyncFn(&Session, T) -> Result<ClusterFindings>,
    ) -> Result<Vec<ClusterFindings>> {
        let count = self.0.len();
        let check = async |((context, session), input)| match async { work(&session?, input).await }.await {
            Err(error) if count > 1 => Ok(failed(context, &error)),
            result => result,
        };
        join_all(self.0.into_iter().zip(std::iter::repeat_n(input, count)).map(check)).await.into_iter().collect()
    }
}

pub fn failed(context: Option<String>, error: &anyhow::Error) -> ClusterFindings {
    ClusterFindings { context, error: Some(format!("{error:#}")), ..ClusterFindings::default() }
}
