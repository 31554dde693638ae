//! End-to-end tests of the built binary. They share one executable, which saves linking time.

mod cross_check;
mod dumps;
mod pairing;
mod patched;
mod support;
