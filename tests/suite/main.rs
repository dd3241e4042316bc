//! The tests that run the program, against a real API server and real Helm 3 and 4.

mod attribution;
mod audit;
mod baseline;
mod chart;
mod clusters;
mod command_line;
mod connection;
mod controllers;
mod effects;
mod faults;
mod flux;
mod gateways;
#[path = "../harness/mod.rs"]
mod harness;
mod helmfile;
mod input;
mod installers;
mod operations;
mod ownership;
mod permissions;
mod plugin;
mod properties;
mod random_workloads;
mod record_size;
mod reports;
mod risks;
mod roles;
mod rules;
mod safety;
mod secrets;
mod terminal;
mod undo;
mod values;
mod verdicts;
mod watch;
