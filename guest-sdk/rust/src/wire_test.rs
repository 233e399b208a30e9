use super::{Fields, Malformed};
use crate::abi::*;

fn both_ways<T: Fields + std::fmt::Debug>(message: T, bytes: &[u8]) {
    assert_eq!(message.encode(), bytes);
    assert_eq!(T::decode(bytes), Ok(message));
}

#[test]
fn scalars_have_their_known_bytes() {
    let reply = ExecReply {
        output: b"\xff\0".into(),
        exit_code: -1,
        timed_out: true,
        truncated: false,
    };
    both_ways(
        reply,
        b"\x0a\x02\xff\0\x10\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x18\x01",
    );
    let params = ModelParams {
        temperature: Some(0.5),
        max_output_tokens: 300,
        ..Default::default()
    };
    both_ways(params, b"\x19\0\0\0\0\0\0\xe0\x3f\x20\xac\x02");
}

#[test]
fn an_empty_option_is_sent_and_an_absent_one_is_not() {
    both_ways(Decision::default(), b"");
    both_ways(
        Decision {
            end: Some("".into()),
            ..Default::default()
        },
        b"\x12\0",
    );
}

#[test]
fn lists_of_enums_are_read_packed_or_not() {
    let manifest = Manifest {
        hooks: vec![Hook::Start, Hook::Stop],
        ..Default::default()
    };
    assert_eq!(
        Manifest::decode(b"\x18\x01\x18\x06").as_ref(),
        Ok(&manifest)
    );
    both_ways(manifest, b"\x1a\x02\x01\x06");
}

#[test]
fn what_a_later_revision_adds_is_passed_over() {
    let error = Error::decode(b"\x08\x63\x78\x01\x7a\x01x\x7d1234\x7912345678\x12\x02no");
    assert_eq!(
        error,
        Ok(Error {
            kind: ErrorKind::Other,
            message: "no".into()
        })
    );
}

#[test]
fn damaged_messages_are_refused() {
    let huge = b"\x12\xff\xff\xff\xff\xff\xff\xff\xff\x7f";
    for bytes in [&b"\x08"[..], b"\x12\x05ab", b"\x7b", &[0x80; 11], huge] {
        assert_eq!(Error::decode(bytes), Err(Malformed), "{bytes:?}");
    }
}
