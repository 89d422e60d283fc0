//! The settings that one source is compiled with: an operator's own, plus those of `when` blocks.

use super::compiler::Define;
use super::key::{Kind, visit_keys};
use super::operator::Operator;
use super::path::SourcePath;
use super::values::Values;
use super::when::{self, When};
use crate::sys::document::Node;

#[derive(Clone)]
pub struct Settings {
    pub defines: Vec<Define>,
    /// The `flags` of the `when` blocks.
    pub flags: Vec<String>,
    pub include_dirs: Vec<SourcePath>,
    /// The indices of the `when` blocks that were added.
    pub blocks: Vec<usize>,
    /// Those of `defines` that come from a matrix. Empty unless the source has instances.
    pub instance: Vec<Define>,
    compiler_tables: Node,
}

impl Settings {
    /// The settings before any `when` block applies.
    pub fn of(operator: &Operator) -> Self {
        Self {
            defines: operator.always.defines.clone(),
            flags: Vec::new(),
            include_dirs: operator.include_dirs.clone(),
            blocks: Vec::new(),
            instance: Vec::new(),
            compiler_tables: compiler_tables(&operator.table),
        }
    }

    /// Adds the block at `index`. Its lists are appended, and its other values replace earlier ones.
    pub fn add_block(&mut self, index: usize, block: &When) {
        self.defines.extend_from_slice(&block.effects.defines);
        self.flags.extend_from_slice(&block.effects.flags.0);
        self.include_dirs.extend_from_slice(&block.include_dirs);
        self.blocks.push(index);
        let earlier = std::mem::replace(&mut self.compiler_tables, block.compiler_tables.clone());
        self.compiler_tables.inherit(&earlier, &[]);
    }

    /// These settings for one instance, whose defines replace those of the same names.
    pub fn with_instance(&self, instance: &[Define]) -> Self {
        let mut settings = self.clone();
        for define in instance {
            settings.defines.retain(|earlier| earlier.name() != define.name());
        }
        settings.defines.extend_from_slice(instance);
        settings.instance = instance.to_vec();
        settings
    }

    /// The values of the keys that back ends let a `when` block set.
    pub fn values(&self) -> Values<'_> {
        Values::of(&self.compiler_tables)
    }
}

/// The part of an operator's or a block's table that holds the back ends' conditional keys.
pub(super) fn compiler_tables(table: &Node) -> Node {
    let (groups, mut names, mut lists) = (when::compiler_keys(), Vec::new(), Vec::new());
    visit_keys(&groups, "", &mut |path, key| match key.kind {
        _ if path.is_empty() => names.push(key.name),
        Kind::Flags | Kind::List(_) => lists.push(key.name),
        _ => {}
    });
    let mut tables = table.only(&names);
    // Otherwise a block's single flag would replace the operator's single flag.
    tables.make_lists(&lists);
    tables
}
