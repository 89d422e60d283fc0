//! Runs a kernel that calls device code of another file, and checks it against the CPU.

include!(concat!(env!("OUT_DIR"), "/operators.rs"));

fn steps_on_cpu(start: u64) -> u32 {
    let next =
        |&value: &u64| (value != 1).then(|| if value % 2 == 0 { value / 2 } else { 3 * value + 1 });
    std::iter::successors(Some(start), next).count() as u32 - 1
}

fn main() -> Result<(), String> {
    println!("built collatz with {} for {}", collatz::BACKEND, collatz::ARCHS.join(", "));
    // SAFETY: the function takes no arguments.
    if unsafe { collatz::collatz_device_count() } == 0 {
        println!("there is no CUDA device to run it on");
        return Ok(());
    }

    let mut steps = vec![0; 10_000];
    // SAFETY: the length that is passed is the length of the array.
    let status = unsafe { collatz::collatz_steps(steps.as_mut_ptr(), steps.len() as u32) };
    if status != 0 {
        return Err(format!("CUDA error {status}"));
    }
    if let Some((start, wrong)) =
        (1..).zip(&steps).find(|(start, steps)| steps_on_cpu(*start) != **steps)
    {
        return Err(format!(
            "{start} takes {wrong} steps on the GPU and {} on the CPU",
            steps_on_cpu(start)
        ));
    }
    println!("all {} results agree with the CPU", steps.len());
    Ok(())
}
