//! What the tests stand on: a real control plane, scenes within it, and servers of our own on loopback.

pub mod forge;
pub mod front;
pub mod history;
pub mod registry;
mod sandbox;
mod scene;
pub mod verdict;

pub use sandbox::Sandbox;
pub use scene::{Run, Scene};

/// Compares with a file in `snapshots/`. The scene's namespace reads `prod` there.
#[macro_export]
macro_rules! snapshot {
    ($scene:expr, $name:expr, $run:expr) => {
        let text = $run.to_string().replace(&$scene.namespace, "prod");
        insta::with_settings!({
            snapshot_path => concat!(env!("CARGO_MANIFEST_DIR"), "/snapshots"),
            prepend_module_to_snapshot => false,
            omit_expression => true,
            filters => vec![
                (r"\d{4}-\d\d-\d\dT[\d:]{8}Z", "[time]"),
                (r"\d+ minutes? ago", "just now"),
                (r"127\.0\.0\.1:\d+", "127.0.0.1:[port]"),
                (r"127\.96\.\d+\.\d+", "[cluster IP]"),
            ],
        }, { insta::assert_snapshot!($name, text) });
    };
}
