//! Just enough Vulkan to run one compute shader once, guided by its generated `EntryPoint`.
//!
//! The Vulkan objects are never destroyed, so they live until the program ends.

use std::error::Error;
use std::ffi::CString;
use std::slice;

use ash::prelude::VkResult;
use ash::vk;

use crate::saxpy::{EntryPoint, Kind, Resource};

const COMPUTE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;

pub struct Gpu {
    pub name: String,
    device: ash::Device,
    queue_family: u32,
    memory: vk::PhysicalDeviceMemoryProperties,
    /// Keeps the Vulkan library loaded.
    _entry: ash::Entry,
}

impl Gpu {
    /// The first device that can compute, if there is one.
    pub fn open() -> Option<Self> {
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        // SAFETY: every handle comes from this instance, and every description outlives its call.
        unsafe {
            let entry = ash::Entry::load().ok()?;
            let instance = entry.create_instance(&info, None).ok()?;
            let devices = instance.enumerate_physical_devices().ok()?;
            let (physical, queue_family) = devices.into_iter().find_map(|physical| {
                let families = instance.get_physical_device_queue_family_properties(physical);
                let mut abilities = families.iter().map(|family| family.queue_flags);
                Some((
                    physical,
                    abilities.position(|it| it.contains(vk::QueueFlags::COMPUTE))? as u32,
                ))
            })?;
            let queues = [vk::DeviceQueueCreateInfo::default()
                .queue_family_index(queue_family)
                .queue_priorities(&[1.0])];
            let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
            let properties = instance.get_physical_device_properties(physical);
            Some(Self {
                name: properties.device_name_as_c_str().ok()?.to_string_lossy().into(),
                device: instance.create_device(physical, &info, None).ok()?,
                queue_family,
                memory: instance.get_physical_device_memory_properties(physical),
                _entry: entry,
            })
        }
    }

    /// Runs at least `threads` threads of `kernel`, with one of `arrays` for each of its resources.
    pub fn run(
        &self,
        spirv: &[u32],
        kernel: &EntryPoint,
        immediates: &[u8],
        arrays: &mut [&mut [f32]],
        threads: u32,
    ) -> Result<(), Box<dyn Error>> {
        assert_eq!(arrays.len(), kernel.resources.len());
        assert_eq!(immediates.len() as u32, kernel.immediates.map_or(0, |it| it.size));
        let device = &self.device;
        let (set_layout, set) = self.descriptor_set(kernel.resources)?;
        let (layout, pipeline) = self.pipeline(spirv, kernel, set_layout)?;
        let mapped = (kernel.resources.iter().zip(&*arrays))
            .map(|(resource, array)| self.bind(set, resource, array))
            .collect::<VkResult<Vec<_>>>()?;

        // SAFETY: the set and the immediates fit the pipeline's layout, and the shader checks bounds.
        self.submit(|commands| unsafe {
            let point = vk::PipelineBindPoint::COMPUTE;
            device.cmd_bind_pipeline(commands, point, pipeline);
            device.cmd_bind_descriptor_sets(commands, point, layout, 0, &[set], &[]);
            if !immediates.is_empty() {
                device.cmd_push_constants(commands, layout, COMPUTE, 0, immediates);
            }
            device.cmd_dispatch(commands, threads.div_ceil(kernel.workgroup_size[0]), 1, 1);
        })?;
        for (array, memory) in arrays.iter_mut().zip(mapped) {
            // SAFETY: the memory is as long as the array, and the device has finished with it.
            array.copy_from_slice(unsafe { slice::from_raw_parts(memory, array.len()) });
        }
        Ok(())
    }

    fn descriptor_set(
        &self,
        resources: &[Resource],
    ) -> VkResult<(vk::DescriptorSetLayout, vk::DescriptorSet)> {
        let binding = |resource: &Resource| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(resource.binding)
                .descriptor_type(descriptor_type(resource))
                .descriptor_count(1)
                .stage_flags(COMPUTE)
        };
        let size = |it| vk::DescriptorPoolSize { ty: descriptor_type(it), descriptor_count: 1 };
        let bindings: Vec<_> = resources.iter().map(binding).collect();
        let sizes: Vec<_> = resources.iter().map(size).collect();
        // SAFETY: every description outlives its call, and the pool has room for the set.
        unsafe {
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let layouts = [self.device.create_descriptor_set_layout(&info, None)?];
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
            let info = vk::DescriptorSetAllocateInfo::default()
                .descriptor_pool(self.device.create_descriptor_pool(&info, None)?)
                .set_layouts(&layouts);
            Ok((layouts[0], self.device.allocate_descriptor_sets(&info)?[0]))
        }
    }

    fn pipeline(
        &self,
        spirv: &[u32],
        kernel: &EntryPoint,
        set_layout: vk::DescriptorSetLayout,
    ) -> Result<(vk::PipelineLayout, vk::Pipeline), Box<dyn Error>> {
        let name = CString::new(kernel.name)?;
        let range = |size| vk::PushConstantRange { stage_flags: COMPUTE, offset: 0, size };
        let immediates = kernel.immediates.map(|immediates| range(immediates.size));
        // SAFETY: the SPIR-V is from a validated shader, and the layout is the one that it needs.
        unsafe {
            let info = vk::PipelineLayoutCreateInfo::default()
                .set_layouts(slice::from_ref(&set_layout))
                .push_constant_ranges(immediates.as_slice());
            let layout = self.device.create_pipeline_layout(&info, None)?;
            let info = vk::ShaderModuleCreateInfo::default().code(spirv);
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(COMPUTE)
                .module(self.device.create_shader_module(&info, None)?)
                .name(&name);
            let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);
            let made = self.device.create_compute_pipelines(Default::default(), &[info], None);
            Ok((layout, made.map_err(|(_, error)| error)?[0]))
        }
    }

    /// Binds a copy of `array`, and returns the address at which the host can read the copy.
    fn bind(
        &self,
        set: vk::DescriptorSet,
        resource: &Resource,
        array: &[f32],
    ) -> VkResult<*const f32> {
        let (device, size) = (&self.device, size_of_val(array) as u64);
        assert!(size >= resource.min_size.into(), "`{}` is too short", resource.name);
        let usage = vk::BufferUsageFlags::STORAGE_BUFFER | vk::BufferUsageFlags::UNIFORM_BUFFER;
        let shared = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        // SAFETY: the memory meets the buffer's requirements, and so has room for the array.
        unsafe {
            let info = vk::BufferCreateInfo::default().size(size).usage(usage);
            let buffer = device.create_buffer(&info, None)?;
            let needs = device.get_buffer_memory_requirements(buffer);
            let fits = |index: &u32| {
                needs.memory_type_bits & (1 << index) != 0
                    && self.memory.memory_types[*index as usize].property_flags.contains(shared)
            };
            let index = (0..self.memory.memory_type_count).find(fits);
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index(index.ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?);
            let memory = device.allocate_memory(&info, None)?;
            device.bind_buffer_memory(buffer, memory, 0)?;
            let mapped = device.map_memory(memory, 0, size, Default::default())?.cast::<f32>();
            mapped.copy_from_nonoverlapping(array.as_ptr(), array.len());

            let whole = [vk::DescriptorBufferInfo { buffer, offset: 0, range: size }];
            let write = vk::WriteDescriptorSet::default()
                .dst_set(set)
                .dst_binding(resource.binding)
                .descriptor_type(descriptor_type(resource))
                .buffer_info(&whole);
            device.update_descriptor_sets(&[write], &[]);
            Ok(mapped)
        }
    }

    /// Runs the commands that `record` writes, and waits until the host can see their results.
    fn submit(&self, record: impl FnOnce(vk::CommandBuffer)) -> VkResult<()> {
        let device = &self.device;
        let (shader, host) = (vk::PipelineStageFlags::COMPUTE_SHADER, vk::PipelineStageFlags::HOST);
        let written = [vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::SHADER_WRITE)
            .dst_access_mask(vk::AccessFlags::HOST_READ)];
        // SAFETY: the command buffer is begun, recorded, ended and submitted, in this order.
        unsafe {
            let info = vk::CommandPoolCreateInfo::default().queue_family_index(self.queue_family);
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(device.create_command_pool(&info, None)?)
                .command_buffer_count(1);
            let commands = device.allocate_command_buffers(&info)?[0];
            device.begin_command_buffer(commands, &Default::default())?;
            record(commands);
            device.cmd_pipeline_barrier(
                commands,
                shader,
                host,
                Default::default(),
                &written,
                &[],
                &[],
            );
            device.end_command_buffer(commands)?;

            let queue = device.get_device_queue(self.queue_family, 0);
            let work = vk::SubmitInfo::default().command_buffers(slice::from_ref(&commands));
            device.queue_submit(queue, &[work], vk::Fence::null())?;
            device.queue_wait_idle(queue)
        }
    }
}

fn descriptor_type(resource: &Resource) -> vk::DescriptorType {
    match (resource.group, resource.kind) {
        (0, Kind::UniformBuffer) => vk::DescriptorType::UNIFORM_BUFFER,
        (0, Kind::StorageBuffer | Kind::ReadOnlyStorageBuffer) => {
            vk::DescriptorType::STORAGE_BUFFER
        }
        _ => panic!("this host binds only buffers in group 0, and not `{}`", resource.name),
    }
}
