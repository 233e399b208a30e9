use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::slice::SliceIndex;

/// Text that is usually UTF-8 but need not be, such as a command's output.
///
/// It dereferences to its bytes, which are never altered. Formatting it, like [`Text::lossy`],
/// shows U+FFFD in place of what is not UTF-8.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(Vec<u8>);

impl Text {
    /// Returns a view for the methods of `str`. It copies only text that needs repair.
    pub fn lossy(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self)
    }

    /// Returns the byte offset of the first `needle`.
    pub fn find(&self, needle: impl AsRef<[u8]>) -> Option<usize> {
        match needle.as_ref() {
            [] => Some(0),
            // Testing one byte first spares most windows a call to memcmp.
            n @ [first, ..] => self.windows(n.len()).position(|w| w[0] == *first && w == n),
        }
    }

    pub fn contains(&self, needle: impl AsRef<[u8]>) -> bool {
        self.find(needle).is_some()
    }

    pub fn starts_with(&self, prefix: impl AsRef<[u8]>) -> bool {
        self.0.starts_with(prefix.as_ref())
    }

    pub fn ends_with(&self, suffix: impl AsRef<[u8]>) -> bool {
        self.0.ends_with(suffix.as_ref())
    }

    /// Copies a range of bytes. It may cut a character, and panics if it passes the end.
    #[track_caller]
    pub fn slice(&self, range: impl SliceIndex<[u8], Output = [u8]>) -> Text {
        self.0.as_slice()[range].into()
    }

    /// Adds to the end.
    pub fn push(&mut self, more: impl AsRef<[u8]>) {
        self.0.extend_from_slice(more.as_ref());
    }

    pub(crate) fn push_paragraph(&mut self, more: &[u8]) {
        self.join("\n\n", more);
    }

    pub(crate) fn push_line(&mut self, more: &[u8]) {
        self.join(if self.ends_with("\n") { "" } else { "\n" }, more);
    }

    fn join(&mut self, separator: &str, more: &[u8]) {
        if !self.is_empty() && !more.is_empty() {
            self.push(separator);
        }
        self.push(more);
    }
}

impl Deref for Text {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl AsRef<[u8]> for Text {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl<T: AsRef<[u8]> + ?Sized> From<&T> for Text {
    fn from(text: &T) -> Self {
        Self(text.as_ref().to_vec())
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self(text.into_bytes())
    }
}

impl From<Cow<'_, str>> for Text {
    fn from(text: Cow<str>) -> Self {
        text.into_owned().into()
    }
}

impl From<Vec<u8>> for Text {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes)
    }
}

impl From<Text> for Vec<u8> {
    fn from(text: Text) -> Self {
        text.0
    }
}

impl PartialEq<str> for Text {
    fn eq(&self, other: &str) -> bool {
        self.0 == other.as_bytes()
    }
}

impl PartialEq<&str> for Text {
    fn eq(&self, other: &&str) -> bool {
        self == *other
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.lossy())
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("\"")?;
        for chunk in self.utf8_chunks() {
            let (valid, invalid) = (chunk.valid(), chunk.invalid());
            write!(f, "{}{}", valid.escape_debug(), invalid.escape_ascii())?;
        }
        f.write_str("\"")
    }
}
