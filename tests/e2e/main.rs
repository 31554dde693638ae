//! End-to-end tests of the built binary. They share one executable, which saves linking time.

mod cross_check;
mod dumps;
mod matrix;
mod pairing;
mod patched;
mod random_graphs;
mod routes;
mod stale_ram;
mod support;
