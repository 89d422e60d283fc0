//! Runs the `histogram` operator on whichever back end was built, and checks it against Rust.

use std::ffi::CStr;

include!(concat!(env!("OUT_DIR"), "/operators.rs"));

fn main() -> Result<(), String> {
    println!("built histogram with {} for {:?}", histogram::BACKEND, histogram::ARCHS);
    let bytes: Vec<u8> = (0..1_000_000_u64).map(|i| (i * i % 251) as u8).collect();
    let mut expected = [0; histogram::HISTOGRAM_BINS as usize];
    bytes.iter().for_each(|&byte| expected[usize::from(byte)] += 1);

    let mut counts = [0; histogram::HISTOGRAM_BINS as usize];
    // SAFETY: the array has the given length, and `counts` has an element for each bin.
    let error = unsafe { histogram::histogram(bytes.as_ptr(), bytes.len(), counts.as_mut_ptr()) };
    if !error.is_null() {
        // SAFETY: the messages are static C strings.
        return Err(unsafe { CStr::from_ptr(error) }.to_string_lossy().into());
    }
    if counts != expected {
        return Err(format!("the counts are {counts:?}, and should be {expected:?}"));
    }
    println!("all {} results agree with the CPU; the first are {:?}", counts.len(), &counts[..5]);
    Ok(())
}
