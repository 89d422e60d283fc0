//! Maps, sets, sorting and collecting that are cheap to compile.
//!
//! Every user compiles this library. The standard B-tree, sort and `collect` are compiled anew
//! for each element type and closure, at thousands of lines of LLVM IR each. Here the algorithms
//! work on indices and are compiled once.

mod map;
mod set;

use std::cmp::Ordering;

pub use map::Map;
pub use set::Set;

/// Collects into a `Vec` with a plain loop.
pub trait CollectVec: Iterator + Sized {
    fn collect_vec(self) -> Vec<Self::Item> {
        let mut items = Vec::new();
        for item in self {
            items.push(item);
        }
        items
    }

    /// Stops at the first error.
    fn try_collect_vec<T, E>(self) -> Result<Vec<T>, E>
    where
        Self: Iterator<Item = Result<T, E>>,
    {
        let mut items = Vec::new();
        for item in self {
            items.push(item?);
        }
        Ok(items)
    }
}

impl<I: Iterator> CollectVec for I {}

/// A stable sort.
pub fn sort<T: Ord>(items: &mut [T]) {
    sort_by(items, &T::cmp);
}

/// A stable sort by a comparison.
pub fn sort_by<T>(items: &mut [T], compare: &dyn Fn(&T, &T) -> Ordering) {
    let mut order = sorted_indices(items.len(), &|a, b| compare(&items[a], &items[b]));
    permute(&mut order, &mut |a, b| items.swap(a, b));
}

fn sorted_indices(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<u32> {
    let mut order = (0..count as u32).collect_vec();
    order.sort_by(|a, b| compare(*a as usize, *b as usize));
    order
}

/// Moves the item at `order[n]` to place `n`, for each `n`. Afterwards `order` is 0, 1, 2 and so on.
fn permute(order: &mut [u32], swap: &mut dyn FnMut(usize, usize)) {
    for start in 0..order.len() {
        let mut place = start;
        loop {
            let source = std::mem::replace(&mut order[place], place as u32) as usize;
            if source == start {
                break;
            }
            swap(place, source);
            place = source;
        }
    }
}
