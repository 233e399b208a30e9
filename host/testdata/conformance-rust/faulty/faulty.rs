//! Makes the mistake that its instruction names. rust_test.go knows these line numbers.

use std::hint::black_box;

use cavesson::{Harness, log};

cavesson::export!(harness);

fn harness() -> Harness {
    Harness::new(()).on_start(|_, start| match &*start.instruction {
        b"spin" => while black_box(true) {},
        b"unwrap" => log(start.tools.first().unwrap()),
        b"underflow" => log(start.tools.len() - 1),
        b"slice" => log(start.instruction.slice(..99)),
        b"undeclared" => log(cavesson::exec("ls").is_ok()),
        b"hoard" => log(black_box(vec![vec![1u8; 1 << 20]; 64]).len()),
        b"recurse" => log(recurse::<64>()),
        b"large frames" => log(recurse::<8192>()),
        _ => {}
    })
}

fn recurse<const FRAME: usize>() -> u8 {
    let frame = [0; FRAME];
    if black_box(&frame)[0] == 0 {
        recurse::<FRAME>();
    }
    black_box(&frame)[1]
}
