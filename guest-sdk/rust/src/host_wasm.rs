//! The module's imports.
#![allow(unsafe_code)]

mod raw {
    #[link(wasm_import_module = "cavesson_v1")]
    unsafe extern "C" {
        pub fn read(to: *mut u8, len: usize);
        pub fn write(from: *const u8, len: usize);
        pub fn effect(from: *const u8, len: usize) -> usize;
    }

    #[repr(C)]
    pub struct Span(pub *const u8, pub usize);

    #[link(wasm_import_module = "wasi_snapshot_preview1")]
    unsafe extern "C" {
        pub fn fd_write(fd: u32, spans: *const Span, count: usize, written: *mut usize) -> u32;
    }
}

pub fn read(len: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(len);
    // SAFETY: the host fills all `len` bytes, or does not return.
    unsafe {
        raw::read(bytes.as_mut_ptr(), len);
        bytes.set_len(len);
    }
    bytes
}

pub fn write(answer: &[u8]) {
    // SAFETY: the host only copies the slice.
    unsafe { raw::write(answer.as_ptr(), answer.len()) }
}

pub fn effect(call: &[u8]) -> Vec<u8> {
    // SAFETY: the host only copies the slice.
    read(unsafe { raw::effect(call.as_ptr(), call.len()) })
}

pub fn print(text: &str) {
    const STDERR: u32 = 2;
    // SAFETY: the host copies the one span, and stores its length in the temporary.
    unsafe { raw::fd_write(STDERR, &raw::Span(text.as_ptr(), text.len()), 1, &mut 0) };
}
