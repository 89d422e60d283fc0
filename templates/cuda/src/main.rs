//! Runs the `saxpy` operator on a GPU, and checks it against the CPU.

use std::ffi::CStr;

include!(concat!(env!("OUT_DIR"), "/operators.rs"));

fn main() -> Result<(), String> {
    println!("built saxpy with {} for {}", saxpy::BACKEND, saxpy::ARCHS.join(", "));
    // SAFETY: the function takes no arguments.
    if unsafe { saxpy::saxpy_device_count() } == 0 {
        println!("there is no CUDA device to run it on");
        return Ok(());
    }

    let a = 2.5_f32;
    let x: Vec<f32> = (0..100_000).map(|i| (i as f32).sin()).collect();
    let mut y: Vec<f32> = (0..x.len()).map(|i| (i as f32).cos()).collect();
    let expected: Vec<f32> = x.iter().zip(&y).map(|(x, y)| a * x + y).collect();

    // SAFETY: both arrays have `x.len()` elements.
    let error = unsafe { saxpy::saxpy(a, x.as_ptr(), y.as_mut_ptr(), x.len()) };
    if !error.is_null() {
        // SAFETY: CUDA's messages are static C strings.
        return Err(unsafe { CStr::from_ptr(error) }.to_string_lossy().into());
    }
    if let Some(i) = y.iter().zip(&expected).position(|(y, e)| y.is_nan() || (y - e).abs() > 1e-5) {
        return Err(format!("element {i} is {} on the GPU and {} on the CPU", y[i], expected[i]));
    }
    println!("all {} results agree with the CPU", y.len());
    Ok(())
}
