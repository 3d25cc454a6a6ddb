//! From stored bytes to UTF-8: decompression, and other encodings.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use rddql_expr::Result;

use crate::names::Compression;
use crate::storage::Source;

const BUFFER_BYTES: usize = 128 << 10;
/// The length of a byte-order mark, or of a compressed file's signature.
const SIGNATURE_BYTES: u64 = 4;

/// What lies between the bytes of a file and its text.
#[derive(Clone, Copy)]
pub(crate) struct Wrapping {
    compression: Compression,
    encoding: &'static Encoding,
}

impl Wrapping {
    /// A byte-order mark outranks the encoding that was asked for.
    pub fn of(source: &Source, asked: Option<&'static Encoding>) -> Result<Self> {
        let head = |wrapping: Self| {
            let mut head = Vec::new();
            let read = wrapping.decompressed(source, 0).and_then(|it| it.take(SIGNATURE_BYTES).read_to_end(&mut head));
            read.map(|_| head).map_err(|error| source.blame(error))
        };
        let mut wrapping = Self { compression: Compression::None, encoding: UTF_8 };
        let mut first = head(wrapping)?;
        wrapping.compression = match first[..] {
            [0x1f, 0x8b, ..] => Compression::Gzip,
            [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18] => Compression::Zstd,
            [b'B', b'Z', b'h', b'1'..=b'9'] | [0xfd, b'7', b'z', b'X'] | [b'P', b'K', 3, 4] => {
                let kinds = "a ZIP archive or a workbook, or compressed with bzip2 or xz";
                return Err(source.reject(format_args!("it is {kinds}; unpack it, or save it as CSV")));
            }
            _ => Compression::None,
        };
        if wrapping.compression != Compression::None {
            first = head(wrapping)?;
        }
        wrapping.encoding = Encoding::for_bom(&first).map(|(marked, _)| marked).or(asked).unwrap_or(UTF_8);
        Ok(wrapping)
    }

    pub fn is_none(self) -> bool {
        self.compression == Compression::None && self.encoding == UTF_8
    }

    /// About how many bytes of text a stored byte stands for.
    pub fn expansion(self) -> u64 {
        if self.compression == Compression::None { 1 } else { 4 }
    }

    fn decompressed(self, source: &Source, buffer_bytes: usize) -> io::Result<Box<dyn Read + Send>> {
        let buffered = || BufReader::with_capacity(buffer_bytes.max(4096), source.cursor(0));
        Ok(match self.compression {
            Compression::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(buffered())),
            Compression::Zstd => Box::new(zstd::Decoder::with_buffer(buffered())?),
            _ => Box::new(source.cursor(0)),
        })
    }

    /// The text from its start. Bytes that its encoding does not allow come out as invalid UTF-8.
    pub fn text(self, source: &Source) -> io::Result<Box<dyn Read + Send>> {
        let bytes = self.decompressed(source, BUFFER_BYTES)?;
        if self.encoding == UTF_8 {
            return Ok(bytes);
        }
        let (input, decoder) = (BufReader::with_capacity(BUFFER_BYTES, bytes), Some(self.encoding.new_decoder()));
        Ok(Box::new(BufReader::with_capacity(BUFFER_BYTES, Transcoder { input, decoder })))
    }
}

struct Transcoder<R> {
    input: R,
    /// Until the input ends.
    decoder: Option<Decoder>,
}

impl<R: BufRead> Read for Transcoder<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let (bytes, room) = (self.input.fill_buf()?, out.len() - 1);
            let is_last = bytes.is_empty();
            let (result, read, mut written) =
                decoder.decode_to_utf8_without_replacement(bytes, &mut out[..room], is_last);
            self.input.consume(read);
            if let DecoderResult::Malformed(..) = result {
                (out[written], written) = (0xff, written + 1);
            }
            self.decoder.take_if(|_| is_last);
            if written > 0 {
                return Ok(written);
            }
        }
        Ok(0)
    }
}
