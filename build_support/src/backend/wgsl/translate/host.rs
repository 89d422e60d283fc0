// The types in which a generated module describes its entry points. This file is copied into each.

/// A function that a pipeline can start, and all that a host must give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EntryPoint {
    /// Its name in WGSL and in SPIR-V.
    pub name: &'static str,
    /// Its name in MSL, which differs where Metal reserves the word, as it does `main`.
    pub msl_name: &'static str,
    /// The kind of pipeline stage.
    pub stage: Stage,
    /// Threads in a workgroup. Zeros for a vertex or fragment shader.
    pub workgroup_size: [u32; 3],
    /// Those that it uses, by group and binding.
    pub resources: &'static [Resource],
    /// Its `var<immediate>`: push constants in Vulkan, a buffer in Metal.
    pub immediates: Option<Immediates>,
    /// Metal only: how it learns the lengths of runtime-sized arrays.
    pub sizes_buffer: Option<SizesBuffer>,
    /// Metal only: for each index, the bytes to pass to `setThreadgroupMemoryLength`.
    pub threadgroup_memory: &'static [u32],
}

/// The kind of pipeline stage that an entry point is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Compute,
    Vertex,
    Fragment,
    Task,
    Mesh,
}

/// A variable that the host binds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resource {
    /// Its name in WGSL.
    pub name: &'static str,
    /// Its descriptor set in Vulkan.
    pub group: u32,
    /// Its binding in that set.
    pub binding: u32,
    /// What to bind.
    pub kind: Kind,
    /// The fewest bytes that a buffer may have: a runtime-sized array needs one element.
    pub min_size: u32,
    /// Where Metal takes it.
    pub slot: Slot,
}

/// What a resource is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    UniformBuffer,
    StorageBuffer,
    ReadOnlyStorageBuffer,
    Texture,
    StorageTexture,
    Sampler,
    AccelerationStructure,
}

/// A place in one of Metal's argument tables.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Buffer(u8),
    Texture(u8),
    Sampler(u8),
    /// A sampler that is a constant of the MSL, so that there is nothing to bind.
    Inline,
    /// Left out of a plan that has `fake_missing_bindings`. Metal refuses such MSL.
    Fake,
}

/// Values that are set with the command, and not through a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Immediates {
    /// In bytes.
    pub size: u32,
    /// Where Metal takes them.
    pub slot: Slot,
}

/// A buffer of `u32`, each the size in bytes of a buffer that holds a runtime-sized array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SizesBuffer {
    /// Where Metal takes it.
    pub slot: Slot,
    /// For each `u32`, the index in `resources` of the buffer whose size it is. `None` is a
    /// buffer that only other entry points use, and can be zero.
    pub layout: &'static [Option<usize>],
}
