//! End-to-end tests of the built binary. They share one executable, which saves linking time.
