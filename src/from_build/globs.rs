//! Names a set of files with few patterns.

use std::collections::{BTreeMap, BTreeSet};

use opsmith::tool::Pattern;

pub type Paths<'a> = BTreeSet<&'a str>;

/// Patterns that match exactly `wanted` among `all`.
pub fn exactly(wanted: &Paths, all: &Paths) -> Vec<String> {
    cover(wanted, &candidates(wanted, all), wanted)
}

/// The shortest `sources` and `exclude` found that leave exactly `wanted` among `all`.
pub fn with_exclusions(wanted: &Paths, all: &Paths) -> (Vec<String>, Vec<String>) {
    let candidates = candidates(wanted, all);
    let mut best = (cover(wanted, &candidates, wanted), Vec::new());
    for broad in
        candidates.iter().filter(|it| it.pattern.contains("/*.") && !it.matches.is_subset(wanted))
    {
        // A glob that mostly matches other files would mislead the reader.
        let excess = &broad.matches - wanted;
        if 2 * excess.len() < broad.matches.len() {
            let allowed = wanted | &excess;
            let other = (cover(wanted, &candidates, &allowed), exactly(&excess, &allowed));
            if other.0.len() + other.1.len() < best.0.len() + best.1.len() {
                best = other;
            }
        }
    }
    best
}

struct Candidate<'a> {
    pattern: String,
    matches: Paths<'a>,
}

/// Takes the pattern that adds the most files, until none adds two. The rest are named one by one.
fn cover(wanted: &Paths, candidates: &[Candidate], allowed: &Paths) -> Vec<String> {
    let usable: Vec<_> = candidates.iter().filter(|it| it.matches.is_subset(allowed)).collect();
    let (mut left, mut patterns) = (wanted.clone(), Vec::new());
    loop {
        let gain = |it: &Candidate| left.iter().filter(|path| it.matches.contains(*path)).count();
        match usable.iter().rev().max_by_key(|it| gain(it)).filter(|it| gain(it) > 1) {
            Some(best) => {
                left.retain(|path| !best.matches.contains(path));
                patterns.push(best.pattern.clone());
            }
            None => break,
        }
    }
    patterns.extend(left.into_iter().map(escaped));
    patterns.sort();
    patterns
}

/// The globs that two or more of `wanted` suggest, with the most natural first.
fn candidates<'a>(wanted: &Paths, all: &Paths<'a>) -> Vec<Candidate<'a>> {
    let mut suggested = BTreeMap::<_, usize>::new();
    for path in wanted.iter().filter(|path| all.contains(*path)) {
        for suggestion in suggestions(&escaped(path)) {
            *suggested.entry(suggestion).or_default() += 1;
        }
    }
    let parsed: Vec<_> = all.iter().filter_map(|path| Some((*path, path.parse().ok()?))).collect();
    let mut candidates = Vec::new();
    for ((_, _, pattern), _) in suggested.into_iter().filter(|(_, count)| *count > 1) {
        if let Ok(glob) = pattern.parse::<Pattern>() {
            let matches = parsed.iter().filter(|(_, path)| glob.matches(path)).map(|it| it.0);
            candidates.push(Candidate { pattern, matches: matches.collect() });
        }
    }
    candidates
}

/// Globs that match `path`, each after the ranks of its folder's form and of its name's form.
fn suggestions(path: &str) -> Vec<(usize, usize, String)> {
    let name_start = path.rfind('/').map_or(0, |slash| slash + 1);
    let (dir, name) = path.split_at(name_start);
    let Some((stem, extension)) = name.rsplit_once('.') else { return Vec::new() };

    let mut stems = vec!["*".to_owned()];
    for (at, _) in stem.match_indices(['_', '-']) {
        stems.extend([format!("{}*", &stem[..=at]), format!("*{}", &stem[at..])]);
    }
    stems.push(format!("{stem}*"));
    stems.extend(stem.match_indices(['_', '-']).map(|(at, _)| format!("{}*", &stem[..at])));
    stems.extend(stem.split(['_', '-']).filter(|word| word.len() > 2).map(|it| format!("*{it}*")));

    let above: Vec<_> = dir.rmatch_indices('/').map(|(slash, _)| &dir[..=slash]).collect();
    let mut dirs = vec![(0, dir.to_owned())];
    dirs.extend(above.get(1).map(|parent| (1, format!("{parent}*/"))));
    // Of two folders that would do, the deeper one says more.
    dirs.extend(above.iter().map(|dir| (usize::MAX - dir.len(), format!("{dir}**/"))));

    let mut all = Vec::new();
    for (dir_rank, dir) in dirs {
        // Names that look alike at different depths are a coincidence.
        for stem in stems.iter().filter(|stem| *stem == "*" || !dir.ends_with("**/")) {
            // A bare `*` ranks first, then a prefix or suffix of whole words, then the rest.
            let is_of_words = ["_*", "-*", "*_", "*-"].iter().any(|edge| stem.contains(edge));
            let rank = if stem == "*" {
                0
            } else {
                stem.matches('*').count() * 2 - usize::from(is_of_words)
            };
            all.push((dir_rank, rank, format!("{dir}{stem}.{extension}")));
        }
    }
    all
}

fn escaped(path: &str) -> String {
    path.replace('[', "[[]").replace('*', "[*]").replace('?', "[?]")
}
