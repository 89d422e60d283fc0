//! The plans, commands, variables and links in the manual.

use std::path::{Path, PathBuf};

use opsmith::tool::{Package, Plan, files};

use crate::support::REPOSITORY;

fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(REPOSITORY);
    let paths = files::entries(&root.join("docs")).into_iter().chain([root.join("README.md")]);
    paths
        .filter(|path| path.extension().is_some_and(|e| e == "md"))
        .map(|path| (path.clone(), files::read_text(&path).unwrap()))
        .collect()
}

/// A page's fenced blocks in `language`.
pub fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn every_plan_is_valid() {
    let package = Package { name: "docs".into(), root: REPOSITORY.into() };
    let mut count = 0;
    for (path, page) in pages() {
        for plan in blocks(&page, "toml").filter(|block| block.contains("[operator.")) {
            Plan::parse(&package, plan.to_owned())
                .map(drop)
                .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
            count += 1;
        }
    }
    assert!(count >= 5);
}

#[test]
fn every_link_leads_somewhere() {
    for (path, page) in pages() {
        let prose: String = page.split("```").step_by(2).collect();
        for link in prose
            .split("](")
            .skip(1)
            .map(|rest| rest.split(')').next().unwrap())
            .filter(|link| !link.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let anchor = |line: &str| {
                line.trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(['`', ',', '.'], "")
            };
            let has_heading = || {
                files::read_text(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(
                target.exists() && (heading.is_empty() || has_heading()),
                "{}: {link}",
                path.display()
            );
        }
    }
}
