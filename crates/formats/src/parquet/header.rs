//! Page headers, which are structs in Thrift's compact protocol.
//!
//! The `parquet` crate only gives a header together with its page, read into a fresh buffer. We want to see the
//! header first, to skip the page unread.

/// How deep the unknown parts of a header may nest.
const MAX_DEPTH: usize = 16;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Header {
    pub kind: Kind,
    pub compressed_bytes: usize,
    pub uncompressed_bytes: usize,
    /// The entries of a dictionary, or the rows of a data page of a flat column.
    pub values: usize,
    pub encoding: Encoding,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Kind {
    Dictionary,
    /// The levels are compressed with the values, after their length.
    DataV1 {
        levels: Encoding,
    },
    /// The levels come first, and are never compressed.
    DataV2 {
        repetition_bytes: usize,
        definition_bytes: usize,
        compressed: bool,
    },
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Encoding {
    Plain,
    Dictionary,
    Hybrid,
    #[default]
    Other,
}

impl Header {
    /// The header at the start of `bytes` and its length; `None` if it is damaged or goes on beyond them.
    pub fn parse(bytes: &[u8]) -> Option<(Self, usize)> {
        let (mut input, mut header) = (Thrift(bytes), Self::default());
        input.fields(|input, id, ty| {
            match (id, ty) {
                (2, I32) => header.uncompressed_bytes = input.size()?,
                (3, I32) => header.compressed_bytes = input.size()?,
                (5, STRUCT) => header.parse_details(input, Kind::DataV1 { levels: Encoding::Other })?,
                (7, STRUCT) => header.parse_details(input, Kind::Dictionary)?,
                (8, STRUCT) => header.parse_details(
                    input,
                    Kind::DataV2 { repetition_bytes: 0, definition_bytes: 0, compressed: true },
                )?,
                _ => input.skip(ty, MAX_DEPTH)?,
            }
            Some(())
        })?;
        Some((header, bytes.len() - input.0.len()))
    }

    fn parse_details(&mut self, input: &mut Thrift, kind: Kind) -> Option<()> {
        self.kind = kind;
        input.fields(|input, id, ty| {
            match (&mut self.kind, id, ty) {
                (_, 1, I32) => self.values = input.size()?,
                (Kind::Dictionary | Kind::DataV1 { .. }, 2, I32) | (Kind::DataV2 { .. }, 4, I32) => {
                    self.encoding = input.encoding()?;
                }
                (Kind::DataV1 { levels }, 3, I32) => *levels = input.encoding()?,
                (Kind::DataV2 { definition_bytes, .. }, 5, I32) => *definition_bytes = input.size()?,
                (Kind::DataV2 { repetition_bytes, .. }, 6, I32) => *repetition_bytes = input.size()?,
                (Kind::DataV2 { compressed, .. }, 7, TRUE | FALSE) => *compressed = ty == TRUE,
                _ => input.skip(ty, MAX_DEPTH)?,
            }
            Some(())
        })
    }
}

/// Gives an unknown id to each field of a footer's column chunks that early Dremio used in another way than the format
/// later did, so that the `parquet` crate passes over it.
pub(super) fn hide_foreign_fields(footer: &mut [u8]) -> Option<()> {
    /// The row groups, their chunks, and the metadata of each.
    const PATH: [i64; 3] = [4, 1, 3];
    const BLOOM_FILTER_LENGTH: i64 = 15;
    fn find(input: &mut Thrift, path: &[i64], found: &mut Vec<usize>) -> Option<()> {
        input.fields(|input, id, ty| match (path, ty) {
            ([step, rest @ ..], LIST) if *step == id => (0..input.list()?.0).try_for_each(|_| find(input, rest, found)),
            ([step, rest @ ..], STRUCT) if *step == id => find(input, rest, found),
            _ => {
                found.extend((path.is_empty() && id == BLOOM_FILTER_LENGTH && ty == LIST).then_some(input.0.len()));
                input.skip(ty, MAX_DEPTH)
            }
        })
    }
    let mut found = Vec::new();
    find(&mut Thrift(footer), &PATH, &mut found)?;
    found.iter().for_each(|left| footer[footer.len() - left - 1] |= 0xf0);
    (!found.is_empty()).then_some(())
}

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
const I32: u8 = 5;
const I64: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
const STRUCT: u8 = 12;

/// The bytes that are left.
struct Thrift<'a>(&'a [u8]);

impl Thrift<'_> {
    /// Calls `visit` with the id and type of each field of a struct. It must consume the field's value.
    fn fields(&mut self, mut visit: impl FnMut(&mut Self, i64, u8) -> Option<()>) -> Option<()> {
        let mut id = 0i64;
        while let byte @ 1.. = *self.0.split_off_first()? {
            id = if byte >> 4 == 0 { self.integer()? } else { id.checked_add((byte >> 4).into())? };
            visit(self, id, byte & 15)?;
        }
        Some(())
    }

    fn integer(&mut self) -> Option<i64> {
        let zigzag = crate::kernels::varint(&mut self.0)?;
        Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    fn size(&mut self) -> Option<usize> {
        i32::try_from(self.integer()?).ok()?.try_into().ok()
    }

    fn encoding(&mut self) -> Option<Encoding> {
        Some(match self.integer()? {
            0 => Encoding::Plain,
            2 | 8 => Encoding::Dictionary,
            3 => Encoding::Hybrid,
            _ => Encoding::Other,
        })
    }

    /// The length of a list, and the type of its elements.
    fn list(&mut self) -> Option<(u64, u8)> {
        let byte = *self.0.split_off_first()?;
        Some((if byte >> 4 == 15 { crate::kernels::varint(&mut self.0)? } else { (byte >> 4).into() }, byte & 15))
    }

    fn skip(&mut self, ty: u8, depth: usize) -> Option<()> {
        let depth = depth.checked_sub(1)?;
        let bytes = match ty {
            TRUE | FALSE => 0,
            BYTE => 1,
            I16 | I32 | I64 => self.integer().map(|_| 0)?,
            DOUBLE => 8,
            BINARY => crate::kernels::varint(&mut self.0)?.try_into().ok()?,
            LIST | SET => {
                let (len, element) = self.list()?;
                return (0..len).try_for_each(|_| self.skip(element.max(BYTE), depth));
            }
            STRUCT => return self.fields(|input, _, ty| input.skip(ty, depth)),
            _ => return None,
        };
        self.0.split_off(..bytes).map(drop)
    }
}
