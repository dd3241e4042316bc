//! The one path type, for changes, ownership and rules.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::{self, Write};

use serde_json::Value;

use super::Shape;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Field(String),
    /// A list item by its key fields, which are sorted by name.
    Key(Vec<(String, Value)>),
    /// An item of a set.
    Value(Value),
    /// An item of a list that has no key.
    Index(usize),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Path(pub Vec<Step>);

impl Path {
    pub fn of(fields: &[&str]) -> Path {
        Path(fields.iter().map(|&field| Step::Field(field.into())).collect())
    }

    pub fn join(&self, step: Step) -> Path {
        Path(self.0.iter().cloned().chain([step]).collect())
    }

    pub fn starts_with(&self, fields: &[&str]) -> bool {
        self.0.len() >= fields.len() && self.0.iter().zip(fields).all(|(step, field)| step.field() == Some(field))
    }

    /// Whether it ends at a field that identifies its list item, such as a container's `name`.
    pub fn is_list_key(&self) -> bool {
        matches!(&self.0[..], [.., Step::Key(key), Step::Field(field)] if key.iter().any(|(name, _)| name == field))
    }

    /// The path as the API server spells it in a conflict (`PathElement.String` in structured-merge-diff).
    pub fn server_spelling(&self) -> String {
        let spell = |step: &Step| match step {
            Step::Field(name) => format!(".{name}"),
            Step::Key(key) => {
                format!("[{}]", key.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(","))
            }
            Step::Value(value) => format!("[={value}]"),
            Step::Index(index) => format!("[{index}]"),
        };
        self.0.iter().map(spell).collect()
    }
}

impl Step {
    pub fn field(&self) -> Option<&str> {
        match self {
            Step::Field(name) => Some(name),
            _ => None,
        }
    }

    /// A key's value without JSON's quotes, as rules match it.
    pub fn text_of(value: &Value) -> String {
        value.as_str().map_or_else(|| value.to_string(), str::to_owned)
    }
}

fn is_bare(text: &str, also: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-' || also.contains(c))
}

fn write_word(f: &mut fmt::Formatter, text: &str) -> fmt::Result {
    if is_bare(text, "./") { f.write_str(text) } else { write!(f, "{}", Value::from(text)) }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Field(name) if is_bare(name, "") => write!(f, "{}{name}", if position > 0 { "." } else { "" })?,
                Step::Field(name) => write!(f, "[{}]", Value::from(name.as_str()))?,
                Step::Index(index) => write!(f, "[{index}]")?,
                Step::Value(value) => {
                    f.write_str("[=")?;
                    write_word(f, &Step::text_of(value))?;
                    f.write_char(']')?;
                }
                Step::Key(key) => {
                    for (position, (name, value)) in key.iter().enumerate() {
                        f.write_char(if position == 0 { '[' } else { ',' })?;
                        write_word(f, name)?;
                        f.write_char('=')?;
                        write_word(f, &Step::text_of(value))?;
                    }
                    f.write_char(']')?;
                }
            }
        }
        Ok(())
    }
}

/// Looks paths up in one object. Each list is indexed once, so that many look-ups stay linear.
pub struct Locator<'a> {
    root: &'a Value,
    shape: &'a Shape,
    lists: RefCell<HashMap<*const Value, HashMap<Step, usize>>>,
}

impl<'a> Locator<'a> {
    pub fn new(root: &'a Value, shape: &'a Shape) -> Self {
        Locator { root, shape, lists: RefCell::default() }
    }

    /// The value at `path`. A null counts as absent, as it does in a manifest.
    pub fn get(&self, path: &Path) -> Option<&'a Value> {
        self.walk(path).map(|(value, _)| value).filter(|value| !value.is_null())
    }

    /// The index of the list item at `path`.
    pub fn position(&self, path: &Path) -> Option<usize> {
        self.walk(path).map(|(_, index)| index)
    }

    fn walk(&self, path: &Path) -> Option<(&'a Value, usize)> {
        let (mut value, mut shape, mut index) = (self.root, self.shape, 0);
        for step in &path.0 {
            if let Step::Field(name) = step {
                (value, shape) = (value.get(name)?, shape.field(name));
                continue;
            }
            let items = value.as_array()?;
            let by_key =
                || items.iter().enumerate().filter_map(|(at, item)| Some((shape.step_of(item)?, at))).collect();
            index = match step {
                Step::Index(index) => *index,
                _ => *self.lists.borrow_mut().entry(value).or_insert_with(by_key).get(step)?,
            };
            value = items.get(index)?;
        }
        Some((value, index))
    }
}
