//! Digests, encodings of bytes as text, and distances between texts.

use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use md5::{Digest, Md5};
use sha1::Sha1;
use sha2::Sha256;

use super::Signature::{Derived, Fixed};
use super::compose::each;
use super::{Args, Scalar, Signature};
use crate::Type::{Binary, Float64, Int64, Text, UInt64};
use crate::{Column, Error, Expr, Result, simd};

/// Text or bytes, as text.
const ENCODE: Signature = Derived(|args| match args.first()?.ty() {
    Binary => Some((vec![Binary], Text)),
    _ => Fixed(&[Text], &Text).accept(args),
});
const DECODE: Signature = Fixed(&[Text], &Binary);
const DISTANCE: Signature = Fixed(&[Text, Text], &Int64);
const SIMILARITY: Signature = Fixed(&[Text, Text], &Float64);

pub(super) static FUNCTIONS: &[Scalar] = &[
    Scalar::new("md5", ENCODE, |args| encode(args, |bytes, out| hex(&Md5::digest(bytes), b'a', out)))
        .doc("text", "The MD5 digest, in hexadecimal."),
    Scalar::new("sha1", ENCODE, |args| encode(args, |bytes, out| hex(&Sha1::digest(bytes), b'a', out)))
        .doc("text", "The SHA-1 digest, in hexadecimal."),
    Scalar::new("sha256", ENCODE, |args| encode(args, |bytes, out| hex(&Sha256::digest(bytes), b'a', out)))
        .doc("text", "The SHA-256 digest, in hexadecimal."),
    Scalar::new(
        "hash",
        Derived(|args| (!args.is_empty()).then(|| (args.iter().map(Expr::ty).collect(), UInt64))),
        hash,
    )
    .takes_nulls()
    .doc("value, ...", "A fast hash, equal for equal values. It may change between versions."),
    Scalar { volatile: true, ..Scalar::new("uuid", Fixed(&[], &Text), uuid) }
        .aliases(&["gen_random_uuid", "uuidv4"])
        .doc("", "A random UUID, as text. It is not fit to be a secret."),
    Scalar::new("hex", ENCODE, |args| encode(args, |bytes, out| hex(bytes, b'A', out)))
        .aliases(&["to_hex"])
        .doc("value", "An integer, or the bytes of text or a blob, in hexadecimal."),
    Scalar::new("hex", Fixed(&[Int64], &Text), |args| radix(args, |int, out| write!(out, "{int:X}"))),
    Scalar::new("bin", Fixed(&[Int64], &Text), |args| radix(args, |int, out| write!(out, "{int:b}")))
        .aliases(&["to_binary"])
        .doc("integer", "In binary digits."),
    Scalar::new("unhex", DECODE, |args| decode(args, "hexadecimal", unhex))
        .fallible()
        .aliases(&["from_hex"])
        .doc("text", "The bytes that hexadecimal digits stand for."),
    Scalar::new("to_base64", ENCODE, |args| encode(args, |bytes, out| STANDARD.encode_string(bytes, out)))
        .aliases(&["base64"])
        .doc("blob", "In Base64."),
    Scalar::new("from_base64", DECODE, |args| decode(args, "Base64", |text| STANDARD.decode(text).ok()))
        .fallible()
        .doc("text", "The bytes that Base64 stands for."),
    Scalar::new("encode", DECODE, |args| Ok(Column::from_array(args.columns[0].binaries())))
        .doc("text", "The text's UTF-8."),
    Scalar::new("decode", Fixed(&[Binary], &Text), utf8).fallible().doc("blob", "The text that UTF-8 stands for."),
    Scalar::new("url_encode", Fixed(&[Text], &Text), |args| each(args, url_encode))
        .doc("text", "With `%XX` for all but letters, digits and `-_.~`."),
    Scalar::new("url_decode", Fixed(&[Text], &Text), url_decode)
        .fallible()
        .doc("text", "With each `%XX` replaced by its byte."),
    Scalar::new("levenshtein", DISTANCE, |args| compare(args, |a, b| Some(strsim::levenshtein(a, b) as i64)))
        .aliases(&["editdist3"])
        .doc("a, b", "The fewest insertions, deletions and replacements that make one from the other."),
    Scalar::new("damerau_levenshtein", DISTANCE, damerau)
        .fallible()
        .doc("a, b", "The same, with swaps of neighbours too, for texts of up to 8 KiB each."),
    Scalar::new("hamming", DISTANCE, |args| compare(args, |a, b| strsim::hamming(a, b).ok().map(|count| count as i64)))
        .fallible()
        .aliases(&["mismatches"])
        .doc("a, b", "The number of places at which two texts of equal length differ."),
    Scalar::new("jaro_similarity", SIMILARITY, |args| compare(args, |a, b| Some(strsim::jaro(a, b))))
        .doc("a, b", "The Jaro similarity, from 0 to 1."),
    Scalar::new("jaro_winkler_similarity", SIMILARITY, |args| compare(args, |a, b| Some(strsim::jaro_winkler(a, b))))
        .doc("a, b", "The same, favouring a common prefix."),
];

fn encode(args: &Args, write: impl Fn(&[u8], &mut String)) -> Result<Column> {
    let values = args.columns[0].binaries();
    args.write(|row, out| {
        write(values.value(row), out);
        Ok(())
    })
}

fn decode(args: &Args, encoding: &str, read: impl Fn(&str) -> Option<Vec<u8>>) -> Result<Column> {
    let texts = args.texts(0);
    args.map(|row| {
        read(texts.value(row)).ok_or_else(|| Error::data(format_args!("'{}' is not {encoding}", texts.value(row))))
    })
}

fn hex(bytes: &[u8], ten: u8, out: &mut String) {
    let digit = |nibble: u8| char::from(if nibble < 10 { b'0' + nibble } else { ten + nibble - 10 } & 0x7f);
    bytes.iter().for_each(|byte| out.extend([digit(byte >> 4), digit(byte & 15)]));
}

fn unhex(text: &str) -> Option<Vec<u8>> {
    let byte = |digits: &[u8]| {
        digits.iter().try_fold(0, |byte, &digit| Some(byte << 4 | char::from(digit).to_digit(16)? as u8))
    };
    text.as_bytes().rchunks(2).rev().map(byte).collect()
}

fn radix(args: &Args, write: impl Fn(i64, &mut String) -> std::fmt::Result) -> Result<Column> {
    let ints = args.ints(0);
    args.write(|row, out| write(ints[row], out).map_err(Error::internal))
}

fn text_of(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|_| Error::data(format_args!("'{}' is not UTF-8", bytes.escape_ascii())))
}

fn utf8(args: &Args) -> Result<Column> {
    let values = args.columns[0].binaries();
    args.write(|row, out| text_of(values.value(row)).map(|text| out.push_str(text)))
}

fn url_encode(text: &str, out: &mut String) {
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) {
            out.push(byte.into());
        } else {
            out.push('%');
            hex(&[byte], b'A', out);
        }
    }
}

fn url_decode(args: &Args) -> Result<Column> {
    let (texts, mut bytes) = (args.texts(0), Vec::new());
    args.write(|row, out| {
        bytes.clear();
        for (index, piece) in texts.value(row).split('%').enumerate() {
            match piece.get(..2).filter(|_| index > 0).and_then(unhex) {
                Some(byte) => bytes.extend(byte.iter().chain(&piece.as_bytes()[2..])),
                None => bytes.extend((index > 0).then_some(&b'%').into_iter().chain(piece.as_bytes())),
            }
        }
        text_of(&bytes).map(|text| out.push_str(text))
    })
}

fn hash(args: &Args) -> Result<Column> {
    let mut combined = vec![0u64; args.rows];
    for (arg, column) in args.columns.iter().enumerate() {
        let mut hashes = column.hashes(&args.ty(arg))?;
        (!&column.valid_rows()).set_indices().for_each(|row| hashes[row] = u64::MAX);
        combined = simd::zip(&combined, &hashes, |earlier, hash| simd::hash_word(earlier) ^ hash);
    }
    // Without its top bit a hash fits the 64-bit kernels.
    Ok(Column::from_ints(simd::map(&combined, |hash| (hash >> 1) as i64), None))
}

fn uuid(args: &Args) -> Result<Column> {
    // Two generators, since one's 64 bits of state would repeat too soon.
    let [mut high, mut low] = [0, 1]
        .map(|salt| fastrand::Rng::with_seed(std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), salt)));
    args.write(|_, out| {
        let mut bytes = (u128::from(high.u64(..)) << 64 | u128::from(low.u64(..))).to_be_bytes();
        (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x40, bytes[8] & 0x3f | 0x80);
        for group in [0..4, 4..6, 6..8, 8..10, 10..16] {
            out.push_str(if group.start > 0 { "-" } else { "" });
            hex(&bytes[group], b'a', out);
        }
        Ok(())
    })
}

fn compare<T: crate::column::Output>(args: &Args, measure: impl Fn(&str, &str) -> Option<T>) -> Result<Column> {
    let (left, right) = (args.texts(0), args.texts(1));
    let unequal = |row| args.failure(row, |call| format!("{call} needs texts of equal length"));
    args.map(|row| measure(left.value(row), right.value(row)).ok_or_else(|| unequal(row)))
}

/// It needs a table with a cell for each pair of characters.
fn damerau(args: &Args) -> Result<Column> {
    const MAX_CELLS: usize = 1 << 26;
    let (left, right) = (args.texts(0), args.texts(1));
    args.map(|row| match (left.value(row), right.value(row)) {
        (a, b) if a.len() * b.len() > MAX_CELLS => Err(Error::data("the texts are too long for damerau_levenshtein")),
        (a, b) => Ok(strsim::damerau_levenshtein(a, b) as i64),
    })
}
