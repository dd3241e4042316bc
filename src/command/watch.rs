//! `kubectl helmdrift watch`.

use anyhow::{Context, Result, ensure};
use tokio::net::TcpListener;

use super::session::Session;
use super::terminal;
use crate::cli::Watch;
use crate::report::printable;
use crate::snapshot::{Driver, Snapshot};
use crate::watch::{self, News, Scope, Watcher};

/// Ends only on a signal, or if it cannot start.
pub async fn run(Watch { all_namespaces, selector, listen, prints_json, connection, rules }: Watch) -> Result<u8> {
    let session = Session::open(connection).await?;
    let namespace = (!all_namespaces).then(|| session.target.namespace().to_owned());
    // A mistake in the command line is an error now, and not a watch that never sees anything.
    let try_to_read = async |snapshot: &Snapshot| {
        if let Some(namespace) = &namespace {
            ensure!(!snapshot.lacks_namespace(namespace).await, "there is no namespace {namespace}");
        }
        snapshot.records.releases(namespace.as_deref(), &selector).await.context("cannot list the release records")?;
        Ok(Vec::new())
    };
    session.run(None, try_to_read).await?.notes.iter().for_each(|note| remark(note));

    let tell = |news| match news {
        News::Event(event) => terminal::print(&if prints_json { event.json() } else { event.text() }),
        News::Remark(text) => {
            remark(&text);
            Ok(())
        }
    };
    let watcher = Watcher::new(&session.cluster, Scope { namespace, selector, driver: Driver::from_env()? }, rules);
    let serve = async {
        let Some(address) = listen else { return Ok(()) };
        let listener = TcpListener::bind(&address).await.with_context(|| format!("cannot listen on {address}"))?;
        remark(&format!("Serving http://{}/metrics", listener.local_addr()?));
        watch::serve(listener, || watcher.metrics()).await;
        Ok(())
    };
    tokio::try_join!(serve, watcher.run(&tell)).map(|_| 0)
}

fn remark(text: &str) {
    terminal::print_remarks(&format!("{}\n", printable(text)));
}
