//! CSV and JSON. Each column becomes text in a loop of its own, and one more loop weaves the columns into rows.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{Array, MAX_INLINE_VIEW_LEN, StringViewArray, make_view};
use arrow::buffer::Buffer;
use itertools::Itertools;
use rddql_expr::function::{Timestamps, as_json};
use rddql_expr::{Batch, Column, Error, Result, Type};

use super::{Document, Encoder, Encoding, Form, Piece, WriteOptions, unfit_compression, unfit_piece};
use crate::names::{Compression, FileFormat, distinct_names};

/// Short texts are copied as this many bytes, whatever their length, which takes no call and no branch.
const STRIDE: usize = 32;

pub(super) struct Text {
    /// What separates CSV fields. JSON has none.
    delimiter: Option<u8>,
    is_array: bool,
    compression: Compression,
    header: Vec<u8>,
    /// Each column's type, with the text that goes before its value.
    columns: Vec<(Type, Constant)>,
    row_end: Constant,
}

/// Text with padding after it.
struct Constant {
    padded: Vec<u8>,
    len: usize,
}

/// The texts of one column, as Arrow views. NULLs have their own spelling in place.
struct Fields {
    views: Vec<u128>,
    buffers: Vec<Buffer>,
    is_quoted: Vec<bool>,
}

impl Text {
    pub fn new(columns: &[(String, Type)], options: &WriteOptions) -> Result<Self> {
        let compression = match options.compression.unwrap_or(Compression::None) {
            known @ (Compression::None | Compression::Gzip | Compression::Zstd) => known,
            other => return Err(unfit_compression(other, "text")),
        };
        let delimiter = (options.format() == FileFormat::Csv).then(|| options.delimiter.unwrap_or(b','));
        let names = columns.iter().map(|(name, _)| name.as_str());
        let before = |(position, key): (usize, String)| match (delimiter, position) {
            (Some(_), 0) => String::new(),
            (Some(delimiter), _) => char::from(delimiter).into(),
            (None, 0) => format!("{}{{{}:", if options.array { ",\n" } else { "" }, serde_json::Value::from(key)),
            (None, _) => format!(",{}:", serde_json::Value::from(key)),
        };
        let before = distinct_names(names.clone()).into_iter().enumerate().map(|it| Constant::new(&before(it)));
        let row_end = if delimiter.is_some() {
            "\n"
        } else if options.array {
            "}"
        } else {
            "}\n"
        };
        let mut text = Self {
            delimiter,
            is_array: options.array,
            compression,
            header: Vec::new(),
            columns: columns.iter().map(|(_, ty)| ty.clone()).zip(before).collect(),
            row_end: Constant::new(row_end),
        };
        if let Some(delimiter) = delimiter.filter(|_| options.header != Some(false)) {
            let names = names.map(|name| {
                let mut field = csv_fields(&StringViewArray::from_iter_values([name]), delimiter, true);
                // A reader would take these for signs of another dialect.
                field.is_quoted[0] |=
                    name.starts_with(' ') || name.ends_with(' ') || name.contains([',', ';', '\t', '|']);
                field
            });
            text.header = text.weave(&names.collect_vec(), 1);
        }
        Ok(text)
    }

    fn rows(&self, batch: &Batch) -> Result<Vec<u8>> {
        let fields = batch.columns().iter().zip(&self.columns).map(|(column, (ty, _))| self.fields(column, ty));
        Ok(self.weave(&fields.collect::<Result<Vec<_>>>()?, batch.len()))
    }

    fn fields(&self, column: &Column, ty: &Type) -> Result<Fields> {
        let texts = |spell: &dyn Fn(&Column) -> Result<Column>| -> Result<StringViewArray> {
            if !(1..column.len()).contains(&column.entries().len()) {
                return Ok(spell(column)?.texts());
            }
            Ok(column.with_entries(spell(&Column::Flat(column.entries().clone()))?.flat()).texts())
        };
        Ok(match self.delimiter {
            Some(delimiter) => {
                let is_plain = ty.range().is_some() || ty.is_float() || *ty == Type::Bool;
                let may_need_quotes = !is_plain || !b",;\t|".contains(&delimiter);
                csv_fields(&texts(&|values| values.cast(ty, &Type::Text, false))?, delimiter, may_need_quotes)
            }
            None if *ty == Type::Text => json_strings(&column.texts()),
            None => Fields::new(&texts(&|values| as_json(values, ty, Timestamps::Iso))?, "null"),
        })
    }

    fn weave(&self, columns: &[Fields], rows: usize) -> Vec<u8> {
        let constants = self.columns.iter().map(|(_, before)| before.len + 2).sum::<usize>() + self.row_end.len;
        let texts: usize = columns.iter().flat_map(|fields| &fields.views).map(|&view| view as u32 as usize).sum();
        let (mut out, mut at) = (vec![0; rows * constants + texts + STRIDE], 0);
        for row in 0..rows {
            for (fields, (_, before)) in columns.iter().zip(&self.columns) {
                at += before.write(&mut out[at..]);
                let quote = usize::from(fields.is_quoted[row]);
                out[at] = b'"';
                at += quote;
                at += fields.write(row, &mut out[at..]);
                out[at] = b'"';
                at += quote;
            }
            at += self.row_end.write(&mut out[at..]);
        }
        out.truncate(at);
        out
    }

    /// Each piece is a gzip member or zstd frame of its own, and a file may have any number of those.
    fn compressed(&self, bytes: Vec<u8>) -> Result<Vec<u8>> {
        match self.compression {
            Compression::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
                encoder.write_all(&bytes).and_then(|()| encoder.finish()).map_err(Error::internal)
            }
            Compression::Zstd => zstd::bulk::compress(&bytes, 0).map_err(Error::internal),
            _ => Ok(bytes),
        }
    }
}

impl Constant {
    fn new(text: &str) -> Self {
        Self { padded: [text.as_bytes(), &[0; STRIDE]].concat(), len: text.len() }
    }

    #[inline(always)]
    fn write(&self, out: &mut [u8]) -> usize {
        match self.len {
            ..=STRIDE => out[..STRIDE].copy_from_slice(&self.padded[..STRIDE]),
            len => out[..len].copy_from_slice(&self.padded[..len]),
        }
        self.len
    }
}

impl Fields {
    fn new(texts: &StringViewArray, null: &str) -> Self {
        let (mut views, null) = (texts.views().to_vec(), make_view(null.as_bytes(), 0, 0));
        texts.nulls().into_iter().for_each(|nulls| (!nulls.inner()).set_indices().for_each(|row| views[row] = null));
        Self { views, buffers: texts.data_buffers().to_vec(), is_quoted: vec![false; texts.len()] }
    }

    /// Calls `respell` with each text that has a special byte. If it appends anything, that replaces the text.
    #[inline(always)]
    fn respell(
        &mut self,
        texts: &StringViewArray,
        is_special: impl Fn(u8) -> bool,
        respell: impl Fn(&str, &mut Vec<u8>),
    ) {
        let mut respelled = Vec::new();
        for row in (0..texts.len()).filter(|&row| texts.is_valid(row)) {
            let (text, start) = (texts.value(row), respelled.len());
            if has_any(text.as_bytes(), &is_special) {
                self.is_quoted[row] = true;
                respell(text, &mut respelled);
                if respelled.len() > start {
                    self.views[row] = make_view(&respelled[start..], self.buffers.len() as u32, start as u32);
                }
            }
        }
        self.buffers.push(respelled.into());
    }

    #[inline(always)]
    fn write(&self, row: usize, out: &mut [u8]) -> usize {
        let view = self.views[row];
        let len = view as u32 as usize;
        if len <= MAX_INLINE_VIEW_LEN as usize {
            out[..16].copy_from_slice(&(view >> 32).to_le_bytes());
        } else {
            let from = &self.buffers[(view >> 64) as u32 as usize][(view >> 96) as usize..];
            match from.first_chunk::<STRIDE>().filter(|_| len <= STRIDE) {
                Some(stride) => out[..STRIDE].copy_from_slice(stride),
                None => out[..len].copy_from_slice(&from[..len]),
            }
        }
        len
    }
}

/// Whether any byte passes `test`. Overlapping blocks of a fixed size become SIMD without a loop for the rest.
#[inline(always)]
fn has_any(bytes: &[u8], test: impl Fn(u8) -> bool) -> bool {
    let any = |block: &[u8; 16]| block.iter().fold(false, |found, &byte| found | test(byte));
    if let Some(last) = bytes.last_chunk() {
        return any(last) | bytes.as_chunks().0.iter().fold(false, |found, block| found | any(block));
    }
    let (len, word) = (bytes.len(), |at: usize| u128::from(bytemuck::pod_read_unaligned::<u32>(&bytes[at..at + 4])));
    match len {
        ..4 => bytes.iter().any(|&byte| test(byte)),
        _ => {
            let [second, third] = [4, 8].map(|at| word(at.min(len - 4)));
            any(&(word(0) | second << 32 | third << 64 | word(len - 4) << 96).to_ne_bytes())
        }
    }
}

/// NULL is an empty field. So that it reads back as it was, text that is empty or all spaces is in quotes.
fn csv_fields(texts: &StringViewArray, delimiter: u8, may_need_quotes: bool) -> Fields {
    let mut fields = Fields::new(texts, "");
    if may_need_quotes {
        for (row, &view) in texts.views().iter().enumerate() {
            let may_be_blank = view as u32 == 0 || (view >> 32) as u8 <= b' ';
            fields.is_quoted[row] = may_be_blank && texts.is_valid(row) && texts.value(row).trim_ascii().is_empty();
        }
        let is_special = |byte| (byte == delimiter) | (byte == b'"') | (byte == b'\n') | (byte == b'\r');
        fields.respell(texts, is_special, |text, out| {
            if has_any(text.as_bytes(), |byte| byte == b'"') {
                out.extend(text.replace('"', "\"\"").bytes());
            }
        });
    }
    fields
}

fn json_strings(texts: &StringViewArray) -> Fields {
    let mut fields = Fields::new(texts, "null");
    fields.is_quoted = (0..texts.len()).map(|row| texts.is_valid(row)).collect();
    let is_special = |byte| (byte < b' ') | (byte == b'"') | (byte == b'\\');
    fields.respell(texts, is_special, |text, out| {
        let quoted = serde_json::Value::from(text).to_string();
        out.extend(&quoted.as_bytes()[1..quoted.len() - 1]);
    });
    fields
}

impl Encoding for Text {
    fn encoder(self: Arc<Self>, _: usize) -> Box<dyn Encoder> {
        Box::new(self)
    }

    fn document(self: Arc<Self>) -> Result<Box<dyn Document>> {
        Ok(Box::new(TextDocument { text: self, has_begun: false }))
    }
}

impl Encoder for Arc<Text> {
    fn push(&mut self, batch: Batch) -> Result<Vec<Piece>> {
        Ok(vec![Piece(Form::Text(self.compressed(self.rows(&batch)?)?, batch))])
    }
}

struct TextDocument {
    text: Arc<Text>,
    has_begun: bool,
}

impl Document for TextDocument {
    fn append(&mut self, piece: Piece) -> Result<Vec<u8>> {
        let (text, is_first) = (&self.text, !std::mem::replace(&mut self.has_begun, true));
        let rows = match piece.0 {
            Form::Text(bytes, _) if !is_first => return Ok(bytes),
            Form::Text(_, batch) | Form::Rows(batch) => text.rows(&batch)?,
            _ => return Err(unfit_piece()),
        };
        text.compressed(match is_first {
            true if text.is_array => [b"[", &rows[b",\n".len()..]].concat(),
            true => [&text.header[..], &rows].concat(),
            false => rows,
        })
    }

    fn finish(&mut self) -> Result<Vec<u8>> {
        match (self.text.is_array, self.has_begun) {
            (true, true) => self.text.compressed(b"]\n".into()),
            (true, false) => self.text.compressed(b"[]\n".into()),
            (false, true) => Ok(Vec::new()),
            (false, false) => self.text.compressed(self.text.header.clone()),
        }
    }
}
