fn main() -> opsmith::Result<()> {
    let mut build = opsmith::Build::new();
    let mut has_adx = cfg!(feature = "force-adx");
    #[cfg(target_arch = "x86_64")]
    (has_adx |= !cfg!(feature = "portable") && std::is_x86_feature_detected!("adx"));
    if has_adx && std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "x86_64") {
        build = build.define("cpu", "__ADX__").define("gpu", "__ADX__");
    }
    if !cfg!(debug_assertions) {
        build = build.define("cpu", "NDEBUG");
    }
    build.run().map(drop)
}
