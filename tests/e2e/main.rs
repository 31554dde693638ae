//! End-to-end tests of the built binary. They share one executable, which saves linking time.

mod attached;
mod cross_check;
mod diff;
mod driven;
mod dumps;
mod findings;
mod fitting;
mod guard;
mod hazards;
mod kernel_rules;
mod limits;
mod link_faults;
mod manual;
mod matrix;
mod models;
mod optimize;
mod pairing;
mod patched;
mod random_graphs;
mod recordings;
mod routes;
mod screen;
mod stale_ram;
mod stepping;
mod support;
mod values;
