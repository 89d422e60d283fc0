#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| {
    assert!(
        opsmith::engine::depfile::parse(text).iter().map(String::len).sum::<usize>() <= text.len()
    );
});
