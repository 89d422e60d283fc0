//! The library's own collections, against the standard ones.

use std::collections::BTreeMap;

use super::for_cases;
use crate::sys::collections::{Map, Set, sort_by};

#[test]
fn a_map_behaves_like_a_b_tree() {
    for_cases(200, |rng| {
        let (mut map, mut model) = (Map::new(), BTreeMap::new());
        for value in 0..rng.u32(..200) {
            let key = rng.u8(..40);
            match rng.u8(..9) {
                0..3 => assert_eq!(map.insert(key, value), model.insert(key, value)),
                3..5 => assert_eq!(map.remove(&key), model.remove(&key)),
                5..7 => assert_eq!(map.or_insert(key, value), model.entry(key).or_insert(value)),
                7 => assert_eq!(map.get_mut(&key), model.get_mut(&key)),
                _ => assert!(map.values_mut().eq(model.values_mut())),
            }
            assert!(map.iter().eq(&model) && map.len() == model.len());
        }
        assert_eq!(map, Map::from_iter(model.clone()));
        assert!(Set::from_iter(map.values()).iter().is_sorted_by(|a, b| a < b));
        assert!(map.into_iter().eq(model));
    });
}

#[test]
fn sorting_is_stable() {
    for_cases(200, |rng| {
        let mut items: Vec<_> = (0..rng.usize(..100)).map(|index| (rng.u8(..9), index)).collect();
        let mut expected = items.clone();
        expected.sort_by_key(|item| item.0);
        sort_by(&mut items, &|a, b| a.0.cmp(&b.0));
        assert_eq!(items, expected);
    });
}
