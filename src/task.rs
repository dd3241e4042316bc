//! How work is shared out: requests on one tokio thread, parsing and comparing on rayon's.

use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::Hash;
use std::rc::Rc;

use tokio::sync::{OnceCell, oneshot};

/// Runs `work` on rayon's threads, so that requests go on meanwhile.
pub async fn compute<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = oneshot::channel();
    rayon::spawn(move || drop(sender.send(work())));
    receiver.await.expect("rayon ends the process if the work panics")
}

/// Awaits `work`. `extra` runs meanwhile, and is dropped if it takes longer.
pub async fn beside<T>(work: impl Future<Output = T>, extra: impl Future) -> T {
    let extra = async {
        extra.await;
        std::future::pending().await
    };
    tokio::select! {
        biased;
        result = work => result,
        never = extra => never,
    }
}

/// Fetches each key once, however many callers ask for it at the same time.
pub struct Memo<K, V>(RefCell<HashMap<K, Rc<OnceCell<V>>>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Memo(RefCell::default())
    }
}

impl<K: Hash + Eq, V: Clone> Memo<K, V> {
    pub async fn get(&self, key: K, fetch: impl Future<Output = V>) -> V {
        let cell = self.0.borrow_mut().entry(key).or_default().clone();
        cell.get_or_init(|| Box::pin(fetch)).await.clone()
    }

    /// The value, if a fetch of it has finished.
    pub fn known(&self, key: &K) -> Option<V> {
        self.0.borrow().get(key)?.get().cloned()
    }

    pub fn set(&self, key: K, value: V) {
        self.0.borrow_mut().insert(key, Rc::new(value.into()));
    }
}
