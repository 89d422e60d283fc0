#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    assert!(
        opsmith::tool::testing::parse_depfile(text).iter().map(String::len).sum::<usize>()
            <= text.len()
    );
});
