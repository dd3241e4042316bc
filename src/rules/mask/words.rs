//! A list of words that is written as one text. It is split only once, as every field of every object is looked up.

use std::ops::Deref;
use std::sync::OnceLock;

pub struct Words {
    text: &'static str,
    split: OnceLock<Vec<&'static str>>,
}

impl Words {
    pub const fn new(text: &'static str) -> Words {
        Words { text, split: OnceLock::new() }
    }

    pub fn has(&self, word: &str) -> bool {
        self.contains(&word)
    }
}

impl Deref for Words {
    type Target = [&'static str];

    fn deref(&self) -> &Self::Target {
        self.split.get_or_init(|| self.text.split(' ').collect())
    }
}
