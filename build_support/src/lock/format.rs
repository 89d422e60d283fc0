//! The lock as TOML: sorted, one file to a line, the same bytes everywhere.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use super::{FILE, Lock, LockedBindings, LockedBundle, LockedOperator, LockedTree};
use crate::plan::{Library, SourcePath};
use crate::sys::digest::Digest;
use crate::sys::document::{Node, Table, check_schema, inline, lines, quoted, quoted_list};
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

    /// What can be kept of a lock that is about to be replaced. Bundles cannot be worked out
    /// again, so both sides of a merge conflict keep theirs, and a damaged one is an error.
    pub fn salvage(root: &Path) -> Result<Self> {
        let (path, mut kept) = (root.join(FILE), Self::default());
        if !files::exists(&path)? {
            return Ok(kept);
        }
        let text = decode_source(&files::read_narrow_text(&path)?);
        // The new lock is written through a link, which must not destroy some other file.
        if path.is_symlink() && !text.is_empty() && !text.contains(HEADING) {
            return Err(files::foreign(&files::real_path(&path)?)
                .details([format!("{FILE} is a link to it")]));
        }
        for side in conflict_sides(&text) {
            sections(&side).try_for_each(|section| kept.salvage_section(section))?;
        }
        kept.bundles.sort();
        kept.bundles.dedup_by(|a, b| a.id == b.id);
        Ok(kept)
    }

    fn salvage_section(&mut self, section: &str) -> Result<()> {
        let document = Node::parse(FILE, section.to_owned()).ok();
        let table = document.as_ref().map(Node::open_table).transpose()?;
        let is_newer = |node: &Node| node.integer().is_ok_and(|v: i64| v > SCHEMA_VERSION);
        if let Some(table) = table.filter(|table| table.get("schema_version").is_some_and(is_newer))
        {
            check_schema(table, FILE, SCHEMA_VERSION)?;
        }
        let records = |key| table.and_then(|table| table.get(key)).map_or(&[][..], Node::items);
        self.operators.extend(records("operator").iter().flat_map(read_operator));
        let bundles: Vec<_> = records("bundle").iter().flat_map(read_bundle).collect();
        // A byte that is not UTF-8 has been replaced, perhaps within a path or a URL.
        if (bundles.is_empty() || section.contains(char::REPLACEMENT_CHARACTER))
            && ["[[bundle", "\nmanifest ="].iter().any(|sign| section.contains(sign))
        {
            return Err(Error::new(format!(
                "a bundle's record in {FILE} is damaged, and cannot be worked out again"
            ))
            .details(section.lines().filter(|line| line.starts_with("id =")))
            .help(
                "restore it from version control, or delete that `[[bundle]]` table and pack again",
            ));
        }
        self.bundles.extend(bundles);
        Ok(())
    }

    fn read(document: &Node) -> Result<Self> {
        let table = document.table(&["schema_version", "operator", "bundle"])?;
        let operators = table.list("operator", read_operator)?.into_iter().collect();
        Ok(Self { operators, bundles: table.list("bundle", read_bundle)? })
    }
}

fn is_conflict_marker(line: &str) -> bool {
    ["<<<<<<<", "|||||||", "=======", ">>>>>>>"].iter().any(|marker| line.starts_with(marker))
}

/// The text as each side of its merge conflicts had it; just the text if there are none.
fn conflict_sides(text: &str) -> Vec<String> {
    let side = |own_marker: char| {
        let mut is_kept = true;
        let keep = |line: &&str| {
            if is_conflict_marker(line) {
                is_kept = line.starts_with([own_marker, '>']);
                return false;
            }
            is_kept
        };
        text.split_inclusive('\n').filter(keep).collect::<String>()
    };
    let mut sides = vec![side('<'), side('=')];
    sides.dedup();
    sides
}

/// `text` cut before each `[[table]]`, so that damage to one spares the others.
fn sections(text: &str) -> impl Iterator<Item = &str> {
    let ends = text.match_indices("\n[[").map(|(end, _)| end).chain([text.len()]);
    ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end)..end]))
}

fn read_operator(node: &Node) -> Result<(String, LockedOperator)> {
    let table = node.open_table()?;
    let hashes = |key| -> Result<BTreeMap<SourcePath, Digest>> {
        let file = |node: &Node| {
            let file = node.open_table()?;
            Ok((file.required("path")?.parsed()?, sha256(file)?))
        };
        Ok(table.list(key, file)?.into_iter().collect())
    };
    let closure = |node: &Node| {
        let closure = node.open_table()?;
        Ok((
            closure.required("translation_unit")?.parsed()?,
            closure.list("headers", Node::parsed)?,
        ))
    };
    let tree = |node: &Node| {
        let tree = node.open_table()?;
        let locked =
            LockedTree { files: tree.required("files")?.integer()?, digest: sha256(tree)? };
        Ok((tree.required("tree")?.string()?, locked))
    };
    let bindings = |node: &Node| {
        let bindings = node.open_table()?;
        Ok(LockedBindings {
            inputs: bindings.required("inputs")?.parsed()?,
            digest: sha256(bindings)?,
        })
    };
    let settings = node.entries()?.filter(|(key, _)| !RECORDS.contains(key));
    let operator = LockedOperator {
        digest: sha256(table.required("source_package")?.open_table()?)?,
        settings: settings.map(|(key, value)| (key.to_owned(), value.to_string())).collect(),
        translation_units: hashes("translation_units")?,
        headers: hashes("headers")?,
        closures: table.list("dependency_closures", closure)?.into_iter().collect(),
        trees: table.list("trees", tree)?.into_iter().collect(),
        bindings: table.optional("generated_bindings", bindings)?,
    };
    Ok((table.required("operator")?.string()?, operator))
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

/// An id goes into a file's name, as a library's name does.
fn read_bundle_id(node: &Node) -> Result<String> {
    let Library(id) = (node.parsed())
        .map_err(|_| node.expected("a bundle's id, of letters, digits and `_-+.`"))?;
    Ok(id)
}

fn sha256(table: Table) -> Result<Digest> {
    table.required("sha256")?.parsed()
}

impl LockedOperator {
    /// The lines that its digest covers.
    pub(super) fn digested_text(&self) -> String {
        let hashes =
            |files: &BTreeMap<SourcePath, Digest>| {
                rows(files.iter().map(|(path, digest)| {
                    inline([("path", quoted(path)), ("sha256", quoted(digest))])
                }))
            };
        let closures = self.closures.iter().map(|(unit, headers)| {
            inline([("translation_unit", quoted(unit)), ("headers", quoted_list(headers))])
        });
        let trees = self.trees.iter().map(|(name, tree)| {
            inline([
                ("tree", quoted(name)),
                ("files", tree.files.to_string()),
                ("sha256", quoted(tree.digest)),
            ])
        });
        let records = [
            ("translation_units", hashes(&self.translation_units)),
            ("headers", hashes(&self.headers)),
            ("dependency_closures", rows(closures)),
        ];
        let settings = self.settings.iter().map(|(key, value)| (key.as_str(), value.clone()));
        lines(
            settings.chain((!self.trees.is_empty()).then(|| ("trees", rows(trees)))).chain(records),
        )
    }
}

/// A TOML list with an item on each line.
fn rows(items: impl Iterator<Item = String>) -> String {
    let rows: String = items.map(|item| format!("    {item},\n")).collect();
    if rows.is_empty() { "[]".into() } else { format!("[\n{rows}]") }
}

impl fmt::Display for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{HEADING}")?;
        writeln!(f, "schema_version = {SCHEMA_VERSION}")?;
        for (name, operator) in &self.operators {
            let head = [
                ("operator", quoted(name)),
                ("source_package", inline([("sha256", quoted(operator.digest))])),
            ];
            let bindings = operator.bindings.map(|bindings| {
                (
                    "generated_bindings",
                    inline([
                        ("inputs", quoted(bindings.inputs)),
                        ("sha256", quoted(bindings.digest)),
                    ]),
                )
            });
            write!(
                f,
                "\n[[operator]]\n{}{}",
                lines(head.into_iter().chain(bindings)),
                operator.digested_text()
            )?;
        }
        for bundle in &self.bundles {
            let entries = [
                ("id", Some(quoted(&bundle.id))),
                ("operator", Some(quoted(&bundle.operator))),
                ("sha256", Some(quoted(bundle.sha256))),
                ("path", bundle.path.as_ref().map(quoted)),
                ("url", bundle.url.as_ref().map(quoted)),
                ("manifest", Some(bundle.manifest.clone())),
            ];
            write!(
                f,
                "\n[[bundle]]\n{}",
                lines(entries.into_iter().filter_map(|(key, value)| Some((key, value?))))
            )?;
        }
        Ok(())
    }
}
