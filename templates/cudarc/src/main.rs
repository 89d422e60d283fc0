//! Loads a generated GPU module with cudarc, runs its kernel, and checks it against the CPU.

use std::error::Error;

use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;

include!(concat!(env!("OUT_DIR"), "/operators.rs"));

fn main() -> Result<(), Box<dyn Error>> {
    println!(
        "built {:?} with {} for {}",
        kernels::activation::ALL,
        kernels::BACKEND,
        kernels::ARCHS.join(", ")
    );
    // SAFETY: the function only tries to load the driver's library.
    if !unsafe { cudarc::driver::sys::is_culib_present() }
        || CudaContext::device_count().unwrap_or(0) == 0
    {
        println!("there is no CUDA device to run it on");
        return Ok(());
    }

    let context = CudaContext::new(0)?;
    let module = context.load_module(Ptx::from_binary(kernels::ACTIVATION.to_vec()))?;
    let silu = module.load_function(kernels::activation::SILU)?;

    let input: Vec<f32> = (-5000..5000).map(|i| i as f32 / 1000.0).collect();
    let (stream, n) = (context.default_stream(), input.len());
    let mut values = stream.clone_htod(&input)?;
    // SAFETY: the arguments are those of the kernel, and `values` has `n` elements.
    unsafe {
        stream
            .launch_builder(&silu)
            .arg(&mut values)
            .arg(&n)
            .launch(LaunchConfig::for_num_elems(n as u32))
    }?;

    for (x, found) in input.iter().zip(stream.clone_dtoh(&values)?) {
        let expected = x / (1.0 + (-x).exp());
        if found.is_nan() || (found - expected).abs() > 1e-5 {
            return Err(format!("silu({x}) is {found} on the GPU and {expected} on the CPU").into());
        }
    }
    println!("all {n} results agree with the CPU");
    Ok(())
}
