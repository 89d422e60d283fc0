fn main() {
    // With `build`, the crate is a helper for other build scripts and has no GPU code.
    if !cfg!(feature = "build") {
        opsmith::build();
    }
}
