#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    arenaprobe_fuzz::recording(bytes);
});
