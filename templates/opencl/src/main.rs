//! Runs the `polynomial` operator on an OpenCL device, and checks it against the CPU.

use std::error::Error;
use std::process::ExitCode;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

include!(concat!(env!("OUT_DIR"), "/operators.rs"));

fn main() -> ExitCode {
    println!("built polynomial with {}", polynomial::BACKEND);
    let Some(&device) = get_all_devices(CL_DEVICE_TYPE_ALL).unwrap_or_default().first() else {
        println!("there is no OpenCL device to run it on");
        return ExitCode::SUCCESS;
    };
    // A driver's log has many lines. Returning the error from `main` would print them as one line.
    if let Err(error) = check(&Device::new(device)) {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn check(device: &Device) -> Result<(), Box<dyn Error>> {
    let context = Context::from_device(device)?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let program =
        Program::create_and_build_from_source(&context, polynomial::SOURCE, polynomial::OPTIONS)?;
    let kernel = Kernel::create(&program, "evaluate")?;

    let input: Vec<f32> = (-5000..5000).map(|i| i as f32 / 5000.0).collect();
    let mut output = vec![0.0; input.len()];
    let upload = |data: &[f32]| {
        let pointer = data.as_ptr().cast_mut().cast();
        // SAFETY: the driver only copies `data.len()` elements from the pointer.
        unsafe { Buffer::<f32>::create(&context, CL_MEM_COPY_HOST_PTR, data.len(), pointer) }
    };
    let (values, coefficients) = (upload(&input)?, upload(&[2.0, -3.0, 0.5, 1.0])?);
    // SAFETY: the arguments are those of the kernel, and there is one value for each work item.
    unsafe {
        ExecuteKernel::new(&kernel)
            .set_arg(&values)
            .set_arg(&coefficients)
            .set_global_work_size(input.len())
            .enqueue_nd_range(&queue)?;
        queue.enqueue_read_buffer(&values, CL_BLOCKING, 0, &mut output, &[])?;
    }

    for (x, found) in input.iter().zip(output) {
        let expected = 2.0 * x.powi(3) - 3.0 * x.powi(2) + 0.5 * x + 1.0;
        if found.is_nan() || (found - expected).abs() > 1e-5 {
            return Err(format!("p({x}) is {found} on the device and {expected} on the CPU").into());
        }
    }
    println!("all {} results from {} agree with the CPU", input.len(), device.name()?);
    Ok(())
}
