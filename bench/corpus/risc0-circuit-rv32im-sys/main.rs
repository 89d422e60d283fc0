fn main() -> opsmith::Result<()> {
    let out_dir = env::var("OUT_DIR").expect("Cargo sets it");
    let _ = fs::remove_dir_all(format!("{out_dir}/cxx"));
    let make = |func, platform| make_po2s(ExpandSpec::new(func, platform), &out_dir, &mut vec![]);
    make("verify", Platform::new("cpu", "cpp", "rv32im/emu"));
    for func in ["data_witgen", "accum_witgen", "eval_check"] {
        make(func, PLATFORM_CPU);
        make(func, PLATFORM_CUDA);
    }
    ["cxx", "vendor"].map(rerun_if_changed);
    generate_rust("cxx/rv32im/witness/rust_bindings.rs.h", &format!("{out_dir}/bindings.rs"));
    let backend = if is_cuda() { "cuda" } else { "cpu" };
    opsmith::Build::new().env("OPSMITH_SELECT", backend).run().map(drop)
}
