//! A map that iterates in the order of its keys.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::{fmt, ops, slice, vec};

use super::permute;

/// Stands in for `BTreeMap`. An insertion shifts four bytes for each later key, which takes
/// less time than the search up to about 100,000 keys.
#[derive(Clone)]
pub struct Map<K, V> {
    /// In no particular order.
    entries: Vec<(K, V)>,
    /// Indices into `entries`, sorted by key.
    order: Vec<u32>,
}

/// Returns the place in `order` of the entry that `compare` finds equal, or else the place to
/// insert such an entry.
fn search(order: &[u32], compare: &dyn Fn(usize) -> Ordering) -> Result<usize, usize> {
    let (mut low, mut high) = (0, order.len());
    while low < high {
        let middle = (low + high) / 2;
        match compare(order[middle] as usize) {
            Ordering::Less => low = middle + 1,
            Ordering::Equal => return Ok(middle),
            Ordering::Greater => high = middle,
        }
    }
    Err(low)
}

impl<K, V> Map<K, V> {
    pub const fn new() -> Self {
        Self { entries: Vec::new(), order: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.order.len()
    }

    pub fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    pub fn iter(&self) -> Iter<'_, K, V> {
        Iter { entries: &self.entries, order: self.order.iter() }
    }

    pub fn keys(&self) -> Keys<'_, K, V> {
        Keys(self.iter())
    }

    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.iter().map(|(_, value)| value)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.sort_entries();
        self.entries.iter_mut().map(|(_, value)| value)
    }

    fn sort_entries(&mut self) {
        let entries = &mut *self.entries;
        permute(&mut self.order, &mut |a, b| entries.swap(a, b));
    }

    fn value_at(&mut self, place: usize) -> &mut V {
        &mut self.entries[self.order[place] as usize].1
    }

    fn insert_at(&mut self, place: usize, key: K, value: V) -> &mut V {
        self.order.insert(place, self.entries.len() as u32);
        self.entries.push((key, value));
        self.value_at(place)
    }

    fn find<Q: Ord + ?Sized>(&self, key: &Q) -> Result<usize, usize>
    where
        K: Borrow<Q>,
    {
        let entries = &*self.entries;
        search(&self.order, &|index| entries[index].0.borrow().cmp(key))
    }

    pub fn contains_key<Q: Ord + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.find(key).is_ok()
    }

    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        let Ok(place) = self.find(key) else { return None };
        Some(&self.entries[self.order[place] as usize].1)
    }

    pub fn get_mut<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        let Ok(place) = self.find(key) else { return None };
        Some(self.value_at(place))
    }

    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q> + Ord,
    {
        let Ok(place) = self.find(key) else { return None };
        // The last entry fills the gap, so its index changes.
        let (gap, last) = (self.order[place], &self.entries[self.len() - 1].0);
        let (Ok(moved) | Err(moved)) = self.find::<K>(last);
        self.order[moved] = gap;
        self.order.remove(place);
        Some(self.entries.swap_remove(gap as usize).1)
    }
}

impl<K: Ord, V> Map<K, V> {
    /// Returns the value that the key had before.
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        match self.find(&key) {
            Ok(place) => Some(std::mem::replace(self.value_at(place), value)),
            Err(place) => {
                self.insert_at(place, key, value);
                None
            }
        }
    }

    /// The value of `key`. A new key gets the value `initial`.
    pub fn or_insert(&mut self, key: K, initial: V) -> &mut V {
        match self.find(&key) {
            Ok(place) => self.value_at(place),
            Err(place) => self.insert_at(place, key, initial),
        }
    }

    pub fn or_default(&mut self, key: K) -> &mut V
    where
        V: Default,
    {
        self.or_insert(key, V::default())
    }
}

impl<K, V> Default for Map<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: PartialEq, V: PartialEq> PartialEq for Map<K, V> {
    fn eq(&self, other: &Self) -> bool {
        let mut others = other.iter();
        for entry in self {
            if others.next() != Some(entry) {
                return false;
            }
        }
        self.len() == other.len()
    }
}

impl<K: fmt::Debug, V: fmt::Debug> fmt::Debug for Map<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self).finish()
    }
}

impl<K: Borrow<Q>, Q: Ord + ?Sized, V> ops::Index<&Q> for Map<K, V> {
    type Output = V;

    fn index(&self, key: &Q) -> &V {
        self.get(key).expect("the key is in the map")
    }
}

impl<K: Ord, V> Extend<(K, V)> for Map<K, V> {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, entries: I) {
        for (key, value) in entries {
            self.insert(key, value);
        }
    }
}

impl<K: Ord, V> FromIterator<(K, V)> for Map<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = Self::new();
        map.extend(entries);
        map
    }
}

impl<K, V> IntoIterator for Map<K, V> {
    type Item = (K, V);
    type IntoIter = vec::IntoIter<(K, V)>;

    fn into_iter(mut self) -> Self::IntoIter {
        self.sort_entries();
        self.entries.into_iter()
    }
}

impl<'a, K, V> IntoIterator for &'a Map<K, V> {
    type Item = (&'a K, &'a V);
    type IntoIter = Iter<'a, K, V>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

pub struct Iter<'a, K, V> {
    entries: &'a [(K, V)],
    order: slice::Iter<'a, u32>,
}

impl<'a, K, V> Iterator for Iter<'a, K, V> {
    type Item = (&'a K, &'a V);

    fn next(&mut self) -> Option<Self::Item> {
        let (key, value) = &self.entries[*self.order.next()? as usize];
        Some((key, value))
    }
}

pub struct Keys<'a, K, V>(Iter<'a, K, V>);

impl<'a, K, V> Iterator for Keys<'a, K, V> {
    type Item = &'a K;

    fn next(&mut self) -> Option<&'a K> {
        Some(self.0.next()?.0)
    }
}

#[cfg(feature = "serde")]
impl<K: serde::Serialize, V: serde::Serialize> serde::Serialize for Map<K, V> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self)
    }
}

#[cfg(feature = "serde")]
impl<'de, V: serde::Deserialize<'de>> serde::Deserialize<'de> for Map<String, V> {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Ok(Self::from_iter(std::collections::BTreeMap::deserialize(from)?))
    }
}
