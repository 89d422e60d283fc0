fn main() -> opsmith::Result<()> {
    let mut build = opsmith::Build::new();
    if std::env::var_os("_CBINDGEN_IS_RUNNING").is_some() {
        build = build.env("OPSMITH_SKIP", "1");
    }
    if let Some(lowest) = build.selected_architectures("common")?.first() {
        build = build.define("common", format!("CUDA_ARCH={}0", lowest.capability));
    }
    build.run().map(drop)
}
