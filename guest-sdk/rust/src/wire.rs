//! The Protocol Buffers wire format, as far as hooks.proto uses it.

use crate::Text;

#[derive(Debug, PartialEq)]
pub struct Malformed;

/// What follows a field's tag.
pub trait Value: Default + PartialEq {
    fn put(&self, w: &mut Writer);
    fn merge(&mut self, r: &mut Reader) -> Result<(), Malformed>;
}

/// A message.
pub trait Fields: Default + PartialEq {
    fn put_fields(&self, w: &mut Writer);
    fn merge_field(&mut self, tag: u64, r: &mut Reader) -> Result<(), Malformed>;

    fn encode(&self) -> Vec<u8> {
        let mut w = Writer(Vec::new());
        self.put_fields(&mut w);
        w.0
    }

    fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        let mut message = Self::default();
        Reader(bytes).fields(&mut message)?;
        Ok(message)
    }
}

pub struct Writer(Vec<u8>);

impl Writer {
    pub fn varint(&mut self, mut n: u64) {
        while n >= 0x80 {
            self.0.push(n as u8 | 0x80);
            n >>= 7;
        }
        self.0.push(n as u8);
    }

    pub fn plain<T: Value>(&mut self, tag: u64, value: &T) {
        if *value != T::default() {
            self.each(tag, [value]);
        }
    }

    /// Writes a list or an option, whose values count even if they are empty.
    pub fn each<'a, T: Value + 'a>(&mut self, tag: u64, values: impl IntoIterator<Item = &'a T>) {
        for value in values {
            self.varint(tag);
            value.put(self);
        }
    }

    pub fn packed(&mut self, tag: u64, values: &[impl Value]) {
        if !values.is_empty() {
            self.varint(tag);
            self.nested(|w| values.iter().for_each(|value| value.put(w)));
        }
    }

    fn span(&mut self, bytes: &[u8]) {
        self.varint(bytes.len() as u64);
        self.0.extend_from_slice(bytes);
    }

    /// Messages nest only a few deep, so a copy at each level is simpler than a pass for sizes.
    fn nested(&mut self, write: impl FnOnce(&mut Writer)) {
        let mut inner = Writer(Vec::new());
        write(&mut inner);
        self.span(&inner.0);
    }
}

pub struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    pub fn varint(&mut self) -> Result<u64, Malformed> {
        let mut n = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.take(1)?[0];
            n |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(n);
            }
        }
        Err(Malformed)
    }

    pub fn push<T: Value>(&mut self, list: &mut Vec<T>) -> Result<(), Malformed> {
        let mut value = T::default();
        value.merge(self)?;
        list.push(value);
        Ok(())
    }

    pub fn packed(&mut self, list: &mut Vec<impl Value>) -> Result<(), Malformed> {
        let mut inner = Reader(self.span()?);
        while !inner.0.is_empty() {
            inner.push(list)?;
        }
        Ok(())
    }

    /// Passes over a field that a later revision added.
    pub fn skip(&mut self, tag: u64) -> Result<(), Malformed> {
        match tag & 7 {
            0 => self.varint().map(drop),
            1 => self.take(8).map(drop),
            2 => self.span().map(drop),
            5 => self.take(4).map(drop),
            _ => Err(Malformed),
        }
    }

    fn fields(mut self, message: &mut impl Fields) -> Result<(), Malformed> {
        while !self.0.is_empty() {
            message.merge_field(self.varint()?, &mut self)?;
        }
        Ok(())
    }

    fn span(&mut self) -> Result<&'a [u8], Malformed> {
        let n = self.varint()?.try_into().map_err(|_| Malformed)?;
        self.take(n)
    }

    fn take(&mut self, n: usize) -> Result<&'a [u8], Malformed> {
        self.0
            .split_at_checked(n)
            .map(|(head, rest)| {
                self.0 = rest;
                head
            })
            .ok_or(Malformed)
    }
}

impl<T: Fields> Value for T {
    fn put(&self, w: &mut Writer) {
        w.nested(|w| self.put_fields(w));
    }

    fn merge(&mut self, r: &mut Reader) -> Result<(), Malformed> {
        Reader(r.span()?).fields(self)
    }
}

macro_rules! scalars {
    ($($type:ty: |$value:ident, $w:ident| $put:expr, |$r:ident| $read:expr;)*) => {$(
        impl Value for $type {
            fn put(&self, $w: &mut Writer) {
                let $value = self;
                $put
            }

            fn merge(&mut self, $r: &mut Reader) -> Result<(), Malformed> {
                *self = $read;
                Ok(())
            }
        }
    )*};
}

scalars! {
    bool: |v, w| w.varint(u64::from(*v)), |r| r.varint()? != 0;
    i32: |v, w| w.varint(*v as u64), |r| r.varint()? as i32;
    u32: |v, w| w.varint(u64::from(*v)), |r| r.varint()? as u32;
    u64: |v, w| w.varint(*v), |r| r.varint()?;
    f64: |v, w| w.0.extend(v.to_le_bytes()),
        |r| f64::from_le_bytes(*r.take(8)?.first_chunk().ok_or(Malformed)?);
    Text: |v, w| w.span(v), |r| r.span()?.into();
    Vec<u8>: |v, w| w.span(v), |r| r.span()?.into();
}

#[cfg(test)]
#[path = "wire_test.rs"]
mod tests;
