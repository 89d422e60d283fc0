//! Multiplies two matrices with cuBLAS, runs a kernel of its own on the product, and checks every element.

use std::ffi::CStr;

include!(concat!(env!("OUT_DIR"), "/operators.rs"));

const N: usize = 200;

fn main() -> Result<(), String> {
    // Sums of products of small integers are exact in any order.
    let matrix =
        |period| Vec::from_iter((0..N * N).map(|i| (i * i % period) as f32 - (period / 2) as f32));
    let (a, b, mut c) = (matrix(13), matrix(17), vec![f32::NAN; N * N]);

    // SAFETY: each matrix has N * N elements.
    let error = unsafe { gemm::rectified_product(a.as_ptr(), b.as_ptr(), c.as_mut_ptr(), N as _) };
    if !error.is_null() {
        // SAFETY: CUDA's and cuBLAS's messages are static C strings.
        return Err(unsafe { CStr::from_ptr(error) }.to_string_lossy().into_owned());
    }

    for (index, &found) in c.iter().enumerate() {
        let (row, column) = (index % N, index / N);
        let expected = (0..N).map(|k| a[k * N + row] * b[column * N + k]).sum::<f32>().max(0.0);
        if found != expected {
            return Err(format!("row {row}, column {column}: {found}, and not {expected}"));
        }
    }
    let positive = c.iter().filter(|&&x| x > 0.0).count();
    println!("all {} elements are right, and {positive} are positive", c.len());
    Ok(())
}
