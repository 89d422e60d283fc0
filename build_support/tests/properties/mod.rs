//! Seeded property tests of the library's pure parts, and examples for its parsers.
//!
//! `OPSMITH_TEST_SEED` chooses other cases.

#![allow(clippy::disallowed_methods, reason = "tests are no build script")]

mod architectures;
mod collections;
mod locks;
mod parsers;
mod resolver;
mod scheduler;

use fastrand::Rng;

/// Calls `check` with `count` generators, and names the seed of one that fails.
fn for_cases(count: u64, check: impl Fn(&mut Rng)) {
    let first = std::env::var("OPSMITH_TEST_SEED").map_or(0, |seed| seed.parse().unwrap());
    for seed in first..first + count {
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            check(&mut Rng::with_seed(seed))
        }));
        assert!(outcome.is_ok(), "it fails with OPSMITH_TEST_SEED={seed}");
    }
}

fn pick<T: Clone>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())].clone()
}

/// Between `least` and `most` picks, which may repeat.
fn picks<T: Clone>(rng: &mut Rng, items: &[T], least: usize, most: usize) -> Vec<T> {
    (0..rng.usize(least..=most)).map(|_| pick(rng, items)).collect()
}

const GPUS: [&str; 14] =
    ["61", "70", "72", "75", "80", "86", "87", "89", "90", "100", "103", "110", "120", "121"];
const ARCHS: [&str; 13] =
    ["75", "80", "86", "87", "89", "90", "90a", "100", "100f", "100a", "103", "120", "120f"];
