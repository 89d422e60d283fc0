//! `cache`.

use std::time::{Duration, SystemTime};

use opsmith::tool::files;

use super::{c_project, files_under, report, repository};

#[test]
fn the_hit_rate_is_by_time_and_pruning_takes_the_oldest() {
    let project = c_project("");
    assert!(report(&project, &["cache"])["hit_rate"].is_null());
    project.cli(&["build"]).ok();
    project.cli(&["build"]).ok();
    let stats = report(&project, &["cache"]);
    let [saved, spent, rate] =
        ["seconds_saved", "seconds_spent", "hit_rate"].map(|key| stats[key].as_f64().unwrap());
    assert!(saved > 0.0 && spent > 0.0 && (rate - saved / (saved + spent)).abs() < 1e-9);
    project.cli(&["cache"]).ok().says(&["% of compiler time", "in 2 builds"]);

    let dir = project.outside("cache/entries-v1");
    let entries = files_under(&dir);
    files::set_modified(
        &dir.join(&entries[0]),
        SystemTime::now() - Duration::from_secs(3 * 86_400),
    )
    .unwrap();
    assert_eq!(project.cli(&["cache", "prune"]).ok().stdout, "freed 0 B\n");
    project.cli(&["cache", "prune", "--older-than", "2"]).ok();
    assert_eq!(files_under(&dir), entries[1..]);
    project.cli(&["cache", "prune", "--max-size", "1K"]).ok();
    assert!(report(&project, &["cache"])["size"].as_u64().unwrap() <= 1024);
    project.cli(&["cache", "prune", "--max-size", "lots"]).fails(&["512M"]);
}

#[test]
fn clearing_leaves_what_opsmith_did_not_write() {
    let project = c_project("");
    let (url, commit) = repository(&project, &[("include/x.h", ""), ("deep/er/y.h", "")]);
    project.edit(
        "Operators.toml",
        "[operator.k]",
        &format!("[tree.t]\ngit = {url:?}\nrev = {commit:?}\n[operator.k]"),
    );
    project.cli(&["fetch", "--no-deps"]).ok();
    project.cli(&["build"]).ok();
    let cache = project.outside("cache");
    project
        .file(cache.join(format!("downloads/bundles/{}.opsmith.partial", "a".repeat(64))), "half");
    let mut foreign = [
        "downloads/bundles/mine.opsmith".to_owned(),
        format!("downloads/trees/{commit}/include/notes.txt"),
        format!("downloads/trees/{}/mine.h", "b".repeat(40)),
        "entries-v1/ab/notes.txt".to_owned(),
        "thesis.tex".to_owned(),
    ];
    foreign.sort();
    foreign.iter().for_each(|path| _ = project.file(cache.join(path), "mine"));

    project.cli(&["cache", "clear"]).ok();
    let stats = report(&project, &["cache"]);
    assert!(stats["entries"] == 0 && stats["downloads"] == 2, "{stats}");
    assert!(report(&project, &["cache", "clear", "--downloads"])["freed"].as_u64().unwrap() > 0);
    assert_eq!(files_under(&cache), foreign);
}
