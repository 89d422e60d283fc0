//! Gives each thing that an entry point binds its place in Metal's argument tables.

use super::host::{Kind, Slot};
use super::interface::{Interface, Resource};
use crate::backend::wgsl::settings::{EntryPointSlots, Located, MetalPolicy, Target};
use crate::sys::document::Node;
use crate::sys::error::{Error, Result};
use crate::sys::text::suggest;

/// One of Metal's argument tables.
#[derive(Clone, Copy)]
struct Table {
    noun: &'static str,
    length: u8,
    slot: fn(u8) -> Slot,
}

const BUFFERS: Table = Table { noun: "buffer", length: 31, slot: Slot::Buffer };
const TEXTURES: Table = Table { noun: "texture", length: 128, slot: Slot::Texture };
const SAMPLERS: Table = Table { noun: "sampler", length: 16, slot: Slot::Sampler };

impl Table {
    fn of(kind: Kind) -> Self {
        match kind {
            Kind::Texture | Kind::StorageTexture => TEXTURES,
            Kind::Sampler => SAMPLERS,
            _ => BUFFERS,
        }
    }
}

/// The slots of one entry point.
pub struct Slots {
    /// For each resource of its interface. An inline sampler has its index among the plan's.
    pub resources: Vec<(Slot, Option<u8>)>,
    pub immediates: Option<Slot>,
    pub sizes: Option<Slot>,
}

impl Slots {
    pub fn assign(interface: &Interface, policy: &MetalPolicy) -> Result<Self> {
        let entry_point = interface.entry_point.name.as_str();
        let (planned, unplanned) =
            (policy.per_entry_point_map.get(entry_point), EntryPointSlots::default());
        let plan = planned.map_or(&unplanned, |planned| &planned.value);
        let mut assigner = Assigner {
            entry_point,
            policy,
            complete_list: planned
                .filter(|_| plan.resources.is_some())
                .map(|planned| &planned.node),
            taken: Vec::new(),
        };

        // What the plan gives is taken first, so that no free slot is chosen on top of it.
        let mut given = |name, slot: &Option<Located<u8>>| {
            slot.as_ref()
                .map(|slot| assigner.take(name, BUFFERS, slot.value, &slot.node))
                .transpose()
        };
        let immediates = given("immediates_buffer", &plan.immediates_buffer)?;
        let sizes = given("sizes_buffer", &plan.sizes_buffer)?;

        let resources =
            interface.resources.iter().map(|resource| assigner.resource(resource, plan));
        let resources = resources.collect::<Result<_>>()?;
        let mut buffer = |name, is_needed: bool, given: Option<Slot>| {
            is_needed
                .then(|| given.map_or_else(|| assigner.unlisted(name, BUFFERS), Ok))
                .transpose()
        };
        Ok(Self {
            resources,
            immediates: buffer("immediates_buffer", interface.immediates.is_some(), immediates)?,
            sizes: buffer("sizes_buffer", interface.needs_sizes(), sizes)?,
        })
    }
}

struct Assigner<'a> {
    entry_point: &'a str,
    policy: &'a MetalPolicy,
    /// The entry point's table in the plan, if that lists `resources` and so must list all.
    complete_list: Option<&'a Node>,
    taken: Vec<(Slot, &'a str)>,
}

impl<'a> Assigner<'a> {
    fn resource(
        &mut self,
        resource: &Resource<'a>,
        plan: &EntryPointSlots,
    ) -> Result<(Slot, Option<u8>)> {
        let (name, table) = (resource.name, Table::of(resource.kind));
        let samplers: Vec<_> = self.policy.inline_samplers.keys().map(String::as_str).collect();
        let inline = |sampler: &str| {
            let index = samplers.iter().position(|name| *name == sampler)?;
            (resource.kind == Kind::Sampler).then_some((Slot::Inline, Some(index as u8)))
        };
        let Some(Located { value, node }) = plan.resources.as_ref().and_then(|list| list.get(name))
        else {
            return inline(name).map_or_else(|| Ok((self.unlisted(name, table)?, None)), Ok);
        };
        match value {
            Target::Slot(index) => Ok((self.take(name, table, *index, node)?, None)),
            Target::InlineSampler(_) if resource.kind != Kind::Sampler => {
                Err(node.expected(&format!("a slot's number, since `{name}` is no sampler")))
            }
            Target::InlineSampler(sampler) => inline(sampler).ok_or_else(|| {
                let error = Error::new(format!("there is no inline sampler `{sampler}`"))
                    .help("declare it under `metal.inline_samplers`");
                node.locate(if samplers.is_empty() {
                    error
                } else {
                    error.help(suggest(sampler, &samplers))
                })
            }),
        }
    }

    /// The slot that the plan gives at `node`.
    fn take(&mut self, name: &'a str, table: Table, index: u8, node: &Node) -> Result<Slot> {
        let (Table { noun, length, .. }, slot) = (table, (table.slot)(index));
        let error = if index >= length {
            Error::new(format!("Metal has no {noun} slot {index}"))
                .help(format!("use one below {length}"))
        } else if let Some(holder) = self.holder(slot) {
            let entry_point = self.entry_point;
            Error::new(format!(
                "`{entry_point}` uses {noun} slot {index} for both `{holder}` and `{name}`"
            ))
            .help("give each a slot of its own")
        } else {
            self.taken.push((slot, name));
            return Ok(slot);
        };
        Err(node.locate(error))
    }

    /// The slot of something that the plan does not mention.
    fn unlisted(&mut self, name: &'a str, table: Table) -> Result<Slot> {
        let (Table { noun, length, .. }, entry_point) = (table, self.entry_point);
        match self.complete_list {
            Some(_) if self.policy.fake_missing_bindings => Ok(Slot::Fake),
            Some(node) => Err(node.locate(
                Error::new(format!("`{entry_point}` needs a {noun} slot for `{name}`"))
                    .help("give it one, or remove `resources` to have all slots assigned"),
            )),
            None => {
                let free = (0..length).map(table.slot).find(|slot| self.holder(*slot).is_none());
                free.inspect(|slot| self.taken.push((*slot, name))).ok_or_else(|| {
                    Error::new(format!(
                        "`{entry_point}` needs more than Metal's {length} {noun} slots"
                    ))
                    .help("merge some of its resources")
                })
            }
        }
    }

    fn holder(&self, slot: Slot) -> Option<&'a str> {
        self.taken.iter().find(|(taken, _)| *taken == slot).map(|(_, name)| *name)
    }
}
