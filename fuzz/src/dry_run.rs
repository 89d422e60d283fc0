#![no_main]

libfuzzer_sys::fuzz_target!(|output: &str| {
    let run = opsmith::tool::testing::DryRun::parse(output);
    assert!(run.commands.iter().all(|words| !words.is_empty()));
    assert!(run.folders(&["-I", "-L"]).iter().all(|folder| folder.is_absolute()));
});
