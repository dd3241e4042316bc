//! Limits the requests in flight, and decides how long to retry when the server fails.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, SemaphorePermit};

/// How long a request is retried, and how long the server may answer nothing before it is thought to be down.
const PATIENCE: Duration = Duration::from_secs(30);
const FIRST_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ATTEMPTS: u32 = 10;
/// One hung request also makes a silence. So after it, this many other requests must fail before none is sent.
const PROBES: usize = 3;
const FEWEST_AT_ONCE: usize = 2;
const ANSWERS_PER_REGAINED_SLOT: usize = 8;

pub struct Throttle {
    slots: Semaphore,
    concurrency: usize,
    request_timeout: Option<Duration>,
    /// Slots given up because the server asked for less.
    withheld: Cell<usize>,
    answers: Cell<usize>,
    last_answer: Cell<Instant>,
    outage: RefCell<Option<Outage>>,
}

/// The failures since the last answer.
struct Outage {
    since: Instant,
    failed_paths: HashSet<String>,
    failed_probes: usize,
    last_fault: String,
}

impl Throttle {
    pub fn new(concurrency: usize, request_timeout: Option<Duration>) -> Throttle {
        Throttle {
            slots: Semaphore::new(concurrency),
            concurrency,
            request_timeout: request_timeout.filter(|timeout| !timeout.is_zero()),
            withheld: Cell::new(0),
            answers: Cell::new(0),
            last_answer: Cell::new(Instant::now()),
            outage: RefCell::default(),
        }
    }

    /// The same limits, with slots of its own.
    pub fn separate(&self) -> Throttle {
        Throttle::new(self.concurrency, self.request_timeout)
    }

    pub fn concurrency(&self) -> usize {
        self.concurrency
    }

    pub async fn slot(&self) -> SemaphorePermit<'_> {
        self.slots.acquire().await.expect("the semaphore is never closed")
    }

    /// How long to wait for the next bytes of an answer. A slow webhook gets longer the second time.
    pub fn timeout(&self, stalls: u32) -> Duration {
        self.request_timeout.unwrap_or(FIRST_TIMEOUT * (stalls.min(1) + 1))
    }

    fn patience(&self) -> Duration {
        self.request_timeout.map_or(PATIENCE, |timeout| (timeout * 8).min(PATIENCE).max(timeout))
    }

    /// The last fault, if the server has been silent for too long to send this request.
    pub fn reason_to_skip(&self, path: &str) -> Option<String> {
        let outage = self.outage.borrow();
        let outage = outage.as_ref().filter(|outage| outage.since.elapsed() >= self.patience())?;
        (outage.failed_probes >= PROBES || outage.failed_paths.contains(path)).then(|| outage.last_fault.clone())
    }

    pub fn end_outage(&self) {
        self.outage.take();
    }

    pub fn answered(&self) {
        self.last_answer.set(Instant::now());
        self.outage.take();
        self.answers.set(self.answers.get() + 1);
        if self.withheld.get() > 0 && self.answers.get().is_multiple_of(ANSWERS_PER_REGAINED_SLOT) {
            self.withheld.set(self.withheld.get() - 1);
            self.slots.add_permits(1);
        }
    }

    pub fn failed(&self, path: &str, sent: Instant, fault: &str) {
        let mut outage = self.outage.borrow_mut();
        let outage = outage.get_or_insert_with(|| Outage {
            since: sent.max(self.last_answer.get()),
            failed_paths: HashSet::new(),
            failed_probes: 0,
            last_fault: String::new(),
        });
        if outage.failed_paths.insert(path.to_owned()) && sent >= outage.since + self.patience() {
            outage.failed_probes += 1;
        }
        outage.last_fault = fault.to_owned();
    }

    pub fn throttled(&self, slot: SemaphorePermit) {
        if self.concurrency - self.withheld.get() > FEWEST_AT_ONCE {
            self.withheld.set(self.withheld.get() + 1);
            slot.forget();
        }
    }

    /// The wait before the next attempt, or `None` to stop. `spent` is the time that earlier attempts and waits took.
    pub fn backoff(&self, attempts: u32, spent: Duration, retry_after: Option<Duration>) -> Option<Duration> {
        let doubling = Duration::from_millis((25 << attempts.min(6)) / 2).mul_f32(1.0 + fastrand::f32());
        let wait = retry_after.map_or(doubling, |asked| asked + doubling / 4);
        // With Retry-After, only the time is limited, and not the number of attempts.
        ((retry_after.is_some() || attempts < MAX_ATTEMPTS) && spent + wait < self.patience()).then_some(wait)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_hung_request_does_not_stop_the_others() {
        let throttle = Throttle::new(8, None);
        let long_ago = Instant::now() - PATIENCE;
        throttle.last_answer.set(long_ago);
        throttle.failed("/hung", long_ago, "no answer");
        assert_eq!(throttle.reason_to_skip("/hung").as_deref(), Some("no answer"));
        for probe in ["/a", "/b", "/c"] {
            assert_eq!(throttle.reason_to_skip(probe), None);
            throttle.failed(probe, Instant::now(), "no answer");
        }
        assert!(throttle.reason_to_skip("/d").is_some());
        throttle.answered();
        assert_eq!(throttle.reason_to_skip("/hung"), None);
    }
}
