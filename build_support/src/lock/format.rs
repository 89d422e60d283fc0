//! The lock as TOML: sorted, one file to a line, the same bytes everywhere.

use std::fmt;
use std::path::Path;

use super::{FILE, Lock, LockedBindings, LockedBundle, LockedOperator, LockedTree};
use crate::plan::{Library, SourcePath};
use crate::sys::collections::{Map, sort};
use crate::sys::digest::Digest;
use crate::sys::document::{Node, Table, check_schema, lines, quoted, quoted_list};
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::text::decode_source;

const SCHEMA_VERSION: i64 = 1;
const HEADING: &str = "# Written by `cargo opsmith lock`. Commit it; do not edit it.";
const RELOCK: &str = "run `cargo opsmith lock` to write it again";

/// An operator's keys that are not settings.
const RECORDS: [&str; 7] = [
    "operator",
    "source_package",
    "generated_bindings",
    "trees",
    "translation_units",
    "headers",
    "dependency_closures",
];

impl Lock {
    pub fn load(root: &Path) -> Result<Self> {
        let path = root.join(FILE);
        if !files::exists(&path)? {
            return Err(Error::new(format!("there is no {FILE} in {}", root.display()))
                .help("run `cargo opsmith lock`, and commit what it writes"));
        }
        let text = files::read_text(&path)?;
        if let Some(index) = text.lines().position(is_conflict_marker) {
            return Err(Error::new(format!(
                "{FILE} has merge-conflict markers, from line {}",
                index + 1
            ))
            .help(RELOCK));
        }
        Self::parse(text)
    }

    pub fn parse(text: String) -> Result<Self> {
        let document = Node::parse(FILE, text).map_err(|error| error.help(RELOCK))?;
        check_schema(document.open_table()?, FILE, SCHEMA_VERSION)?;
        Self::read(&document).map_err(|error| error.help(RELOCK))
    }

    /// Reads what can be kept of a lock that is about to be replaced.
    ///
    /// A bundle's record cannot be worked out again. So the bundles of both sides of a merge
    /// conflict are kept, and a damaged record is an error.
    pub fn salvage(root: &Path) -> Result<Self> {
        let (path, mut kept) = (root.join(FILE), Self::default());
        if !files::exists(&path)? {
            return Ok(kept);
        }
        let text = decode_source(&files::read_narrow_text(&path)?);
        // Writing the new lock follows a link, and must not destroy a file that is not a lock.
        if path.is_symlink() && !text.is_empty() && !text.contains(HEADING) {
            return Err(files::foreign(&files::real_path(&path)?)
                .details([format!("{FILE} is a link to it")]));
        }
        let (ours, theirs) = (conflict_side(&text, '<'), conflict_side(&text, '='));
        kept.salvage_sections(&ours)?;
        if theirs != ours {
            kept.salvage_sections(&theirs)?;
        }
        sort(&mut kept.bundles);
        kept.bundles.dedup_by(|a, b| a.id == b.id);
        Ok(kept)
    }

    /// Reads each `[[table]]` on its own, so that damage to one spares the others.
    fn salvage_sections(&mut self, mut text: &str) -> Result<()> {
        while let Some(end) = text.find("\n[[") {
            self.salvage_section(&text[..end])?;
            text = &text[end + 1..];
        }
        self.salvage_section(text)
    }

    fn salvage_section(&mut self, section: &str) -> Result<()> {
        let known_bundles = self.bundles.len();
        if let Ok(document) = Node::parse(FILE, section.to_owned()) {
            let table = document.open_table()?;
            if let Some(version) = table.get("schema_version")
                && version.integer::<i64>().unwrap_or(0) > SCHEMA_VERSION
            {
                check_schema(table, FILE, SCHEMA_VERSION)?;
            }
            for node in items(table, "operator") {
                if let Ok((name, operator)) = read_operator(node) {
                    self.operators.insert(name, operator);
                }
            }
            for node in items(table, "bundle") {
                if let Ok(bundle) = read_bundle(node) {
                    self.bundles.push(bundle);
                }
            }
        }
        // A byte that is not UTF-8 has been replaced, perhaps within a path or a URL.
        if (self.bundles.len() == known_bundles || section.contains(char::REPLACEMENT_CHARACTER))
            && (section.contains("[[bundle") || section.contains("\nmanifest ="))
        {
            return Err(Error::new(format!(
                "a bundle's record in {FILE} is damaged, and cannot be worked out again"
            ))
            .details(section.lines().filter(|line| line.starts_with("id =")))
            .help(
                "restore it from version control, or delete that `[[bundle]]` table and pack again",
            ));
        }
        Ok(())
    }

    fn read(document: &Node) -> Result<Self> {
        let table = document.table(&["schema_version", "operator", "bundle"])?;
        let mut lock = Self::default();
        for node in items(table, "operator") {
            let (name, operator) = read_operator(node)?;
            lock.operators.insert(name, operator);
        }
        for node in items(table, "bundle") {
            lock.bundles.push(read_bundle(node)?);
        }
        Ok(lock)
    }
}

fn is_conflict_marker(line: &str) -> bool {
    matches!(line.get(..7), Some("<<<<<<<" | "|||||||" | "=======" | ">>>>>>>"))
}

/// The text as one side of its merge conflicts had it: the side that follows `own_marker`.
fn conflict_side(text: &str, own_marker: char) -> String {
    let (mut side, mut is_kept) = (String::new(), true);
    for line in text.split_inclusive('\n') {
        if is_conflict_marker(line) {
            is_kept = line.starts_with([own_marker, '>']);
        } else if is_kept {
            side += line;
        }
    }
    side
}

fn items<'a>(table: Table<'a>, key: &str) -> &'a [Node] {
    match table.get(key) {
        Some(list) => list.items(),
        None => &[],
    }
}

fn read_operator(node: &Node) -> Result<(String, LockedOperator)> {
    let table = node.open_table()?;
    let mut operator = LockedOperator {
        digest: sha256(table.required("source_package")?.open_table()?)?,
        settings: Map::new(),
        translation_units: read_hashes(items(table, "translation_units"))?,
        headers: read_hashes(items(table, "headers"))?,
        closures: Map::new(),
        trees: Map::new(),
        bindings: None,
    };
    for (key, value) in node.entries()? {
        if !RECORDS.contains(&key) {
            operator.settings.insert(key.to_owned(), value.to_string());
        }
    }
    for row in items(table, "dependency_closures") {
        let (row, mut headers) = (row.open_table()?, Vec::new());
        for header in items(row, "headers") {
            headers.push(header.parsed()?);
        }
        operator.closures.insert(row.required("translation_unit")?.parsed()?, headers);
    }
    for row in items(table, "trees") {
        let row = row.open_table()?;
        let tree = LockedTree {
            files: row.required("files")?.integer()?,
            digest: sha256(row)?,
            listing: read_hashes(items(row, "listing"))?,
        };
        operator.trees.insert(row.required("tree")?.string()?, tree);
    }
    if let Some(row) = table.get("generated_bindings") {
        let row = row.open_table()?;
        let inputs = row.required("inputs")?.parsed()?;
        operator.bindings = Some(LockedBindings { inputs, digest: sha256(row)? });
    }
    Ok((table.required("operator")?.string()?, operator))
}

fn read_hashes(rows: &[Node]) -> Result<Map<SourcePath, Digest>> {
    let mut hashes = Map::new();
    for row in rows {
        let row = row.open_table()?;
        hashes.insert(row.required("path")?.parsed()?, sha256(row)?);
    }
    Ok(hashes)
}

fn read_bundle(node: &Node) -> Result<LockedBundle> {
    let table = node.table(&["id", "operator", "sha256", "path", "url", "manifest"])?;
    Ok(LockedBundle {
        id: read_bundle_id(table.required("id")?)?,
        operator: table.required("operator")?.string()?,
        sha256: sha256(table)?,
        path: table.optional("path", Node::parsed)?,
        url: table.optional("url", Node::string)?,
        manifest: table.required("manifest")?.to_string(),
    })
}

/// An id becomes part of a file's name, so it may hold only what a library's name may.
fn read_bundle_id(node: &Node) -> Result<String> {
    let Library(id) = (node.parsed())
        .map_err(|_| node.expected("a bundle's id, of letters, digits and `_-+.`"))?;
    Ok(id)
}

fn sha256(table: Table) -> Result<Digest> {
    table.required("sha256")?.parsed()
}

impl LockedOperator {
    /// The operator's lines in the lock. Its digest covers them all but for the listings of trees.
    pub(super) fn to_text(&self, with_listings: bool) -> String {
        let mut text = lines(self.settings.iter().map(|(key, toml)| (key.as_str(), toml.clone())));
        if !self.trees.is_empty() {
            let mut rows = Vec::new();
            for (name, LockedTree { files, digest, listing }) in &self.trees {
                let name = quoted(name);
                let mut row = format!(r#"tree = {name}, files = {files}, sha256 = "{digest}""#);
                if with_listings && !listing.is_empty() {
                    let listing = list_of_hashes("listing", listing);
                    row += &format!(", {}", listing.trim_end().replace('\n', "\n    "));
                }
                rows.push(row);
            }
            text += &list_of_tables("trees", &rows);
        }
        text += &list_of_hashes("translation_units", &self.translation_units);
        text += &list_of_hashes("headers", &self.headers);
        let mut rows = Vec::new();
        for (unit, headers) in &self.closures {
            let (unit, headers) = (quoted(unit), quoted_list(headers));
            rows.push(format!("translation_unit = {unit}, headers = {headers}"));
        }
        text + &list_of_tables("dependency_closures", &rows)
    }
}

fn list_of_hashes(key: &str, files: &Map<SourcePath, Digest>) -> String {
    let mut rows = Vec::new();
    for (path, digest) in files {
        rows.push(format!(r#"path = {}, sha256 = "{digest}""#, quoted(path)));
    }
    list_of_tables(key, &rows)
}

/// `key` with a list of inline tables, one on each line. A row is the text between the braces.
fn list_of_tables(key: &str, rows: &[String]) -> String {
    match rows {
        [] => format!("{key} = []\n"),
        _ => format!("{key} = [\n    {{ {} }},\n]\n", rows.join(" },\n    { ")),
    }
}

impl fmt::Display for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{HEADING}")?;
        writeln!(f, "schema_version = {SCHEMA_VERSION}")?;
        for (name, operator) in &self.operators {
            writeln!(f, "\n[[operator]]\noperator = {}", quoted(name))?;
            writeln!(f, r#"source_package = {{ sha256 = "{}" }}"#, operator.digest)?;
            if let Some(LockedBindings { inputs, digest }) = operator.bindings {
                writeln!(
                    f,
                    r#"generated_bindings = {{ inputs = "{inputs}", sha256 = "{digest}" }}"#
                )?;
            }
            f.write_str(&operator.to_text(true))?;
        }
        for bundle in &self.bundles {
            writeln!(f, "\n[[bundle]]\nid = {}", quoted(&bundle.id))?;
            writeln!(f, "operator = {}", quoted(&bundle.operator))?;
            writeln!(f, r#"sha256 = "{}""#, bundle.sha256)?;
            if let Some(path) = &bundle.path {
                writeln!(f, "path = {}", quoted(path))?;
            }
            if let Some(url) = &bundle.url {
                writeln!(f, "url = {}", quoted(url))?;
            }
            writeln!(f, "manifest = {}", bundle.manifest)?;
        }
        Ok(())
    }
}
