//! How many requests are under way at once, and how long a failing server is waited for.

use std::cell::Cell;
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, SemaphorePermit};

/// The longest that one request is retried, and that all are while the server gives no answer at all.
const PATIENCE: Duration = Duration::from_secs(30);
const FIRST_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ATTEMPTS: u32 = 10;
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
    trouble: Cell<Option<Instant>>,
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
            trouble: Cell::new(None),
        }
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

    /// Whether the server has given no answer for so long that further requests are not sent.
    pub fn has_given_up(&self) -> bool {
        self.trouble.get().is_some_and(|since| since.elapsed() >= self.patience())
    }

    pub fn answered(&self) {
        self.last_answer.set(Instant::now());
        self.trouble.set(None);
        self.answers.set(self.answers.get() + 1);
        if self.withheld.get() > 0 && self.answers.get().is_multiple_of(ANSWERS_PER_REGAINED_SLOT) {
            self.withheld.set(self.withheld.get() - 1);
            self.slots.add_permits(1);
        }
    }

    pub fn failed(&self, sent: Instant) {
        self.trouble.set(self.trouble.get().or(Some(sent.max(self.last_answer.get()))));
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
        // Being told to wait is no fault, and so is limited by time alone.
        ((retry_after.is_some() || attempts < MAX_ATTEMPTS) && spent + wait < self.patience()).then_some(wait)
    }
}
