use cavesson::{Text, quote};

#[test]
fn bytes_that_are_not_utf8_are_kept_and_can_be_shown() {
    let text = Text::from(b"caf\xc3\xa9 \xff\n");
    assert_eq!(text.to_string(), "café \u{fffd}\n");
    assert_eq!(format!("{text:?}"), r#""café \xff\n""#);
    assert_eq!(&*text.slice(4..), b"\xa9 \xff\n");
    assert_eq!(Vec::from(text), b"caf\xc3\xa9 \xff\n");
}

#[test]
fn searches() {
    let text = Text::from("aab");
    assert_eq!(
        ["", "ab", "b", "ba", "aabb"].map(|needle| text.find(needle)),
        [Some(0), Some(1), Some(2), None, None]
    );
    assert!(text.starts_with("aa") && text.ends_with(b"b") && text.contains(&text));
}

#[test]
fn quotes() {
    assert_eq!(quote(""), "''");
    assert_eq!(quote("it's $x"), r"'it'\''s $x'");
}
