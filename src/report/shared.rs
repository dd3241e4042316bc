//! Takes the findings that a release has in several clusters out of their sections, so that each is shown once.

use std::collections::{BTreeMap, HashMap};

use super::Detail;
use super::entry::Entry;
use super::fields::Times;
use super::line::join;
use super::outline::{self, Section};
use crate::rules::Report;

/// Returns a section for each set of clusters that have findings in common.
pub fn take<'a>(report: &'a Report, sections: &mut [Section<'a>], detail: Detail) -> Vec<Section<'a>> {
    if !report.covers_several() {
        return Vec::new();
    }
    // The same edit is made at another time in each cluster.
    let mut timeless = outline::sections(report, detail, Times::Omitted);
    let mut holders = HashMap::<_, Vec<usize>>::new();
    for (index, section) in timeless.iter().enumerate() {
        for text in section.all_entries().map(text_of).chain(section.notes.iter().cloned()) {
            let holders = holders.entry((section.name.clone(), text)).or_default();
            if holders.last() != Some(&index) {
                holders.push(index);
            }
        }
    }
    let holders_of = |name: &str, text: String| holders.get(&(name.to_owned(), text)).filter(|it| it.len() > 1);
    let mut shared: BTreeMap<_, _> = holders
        .values()
        .filter(|it| it.len() > 1)
        .map(|it| (it, Section::shared_by(it.iter().map(|&at| &sections[at]))))
        .collect();

    for (index, (section, timeless)) in sections.iter_mut().zip(&mut timeless).enumerate() {
        let name = section.name.clone();
        for (list, (own, timeless)) in section.lists().into_iter().zip(timeless.lists()).enumerate() {
            for (entry, timeless) in std::mem::take(own).into_iter().zip(timeless.drain(..)) {
                match holders_of(&name, text_of(&timeless)).and_then(|it| Some((it[0], shared.get_mut(it)?))) {
                    Some((first, section)) if first == index => section.lists()[list].push(timeless),
                    Some(_) => {}
                    None => own.push(entry),
                }
            }
        }
        for note in std::mem::take(&mut section.notes) {
            match holders_of(&name, note.clone()).and_then(|it| Some((it[0], shared.get_mut(it)?))) {
                Some((first, section)) if first == index => section.notes.push(note),
                Some(_) => {}
                None => section.notes.push(note),
            }
        }
    }
    shared.into_values().collect()
}

fn text_of(entry: &Entry) -> String {
    format!("{} {} {:?}\n{}", entry.sign, entry.title, entry.tags, join(&entry.lines, false))
}
