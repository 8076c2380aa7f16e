#![no_main]
cuf_fuzz::fuzz!(cuf_robustness::PREPROCESSOR);
