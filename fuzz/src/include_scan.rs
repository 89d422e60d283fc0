#![no_main]

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    let mut end = 0;
    for directive in opsmith::tool::testing::scan(source).directives {
        assert!(end <= directive.span.start && source[directive.span.clone()].starts_with(b"#"));
        end = directive.span.end;
        directive.includes();
    }
});
