//! Outside WebAssembly the crate compiles, for editors and tests, but no host calls it.

pub(crate) use crate::testing::effect;

const NO_HOST: &str = "there is no host outside WebAssembly; use cavesson::testing";

pub fn read(_len: usize) -> Vec<u8> {
    panic!("{NO_HOST}")
}

pub fn write(_answer: &[u8]) {
    panic!("{NO_HOST}")
}

pub fn print(text: &str) {
    eprint!("{text}");
}
