#[path = "build_support/gguf.rs"]
mod gguf;
fn main() -> Result<(), Box<dyn std::error::Error>> {
    let tables = std::path::Path::new(&std::env::var("OUT_DIR")?).join("tables");
    std::fs::create_dir_all(&tables)?;
    gguf::write_tables(&tables);
    let receipt = std::fs::read(opsmith::Build::new().run()?.receipt)?;
    let receipt: serde_json::Value = serde_json::from_slice(&receipt)?;
    let modules = receipt["operators"][0]["modules"].as_array().into_iter().flatten();
    for ptx in modules.flat_map(|it| it.as_str()).filter(|it| it.ends_with("vnext_bf16_silu.ptx")) {
        let identity = opsmith::Digest::of(std::fs::read(ptx)?);
        println!("cargo:rustc-env=FERRUM_PHILOX_BUILD_IDENTITY_SHA256={identity}");
    }
    Ok(())
}
