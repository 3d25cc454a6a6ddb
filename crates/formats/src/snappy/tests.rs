//! Each decoder against the `snap` crate, on sound streams and on damaged ones.

use fastrand::Rng;

use super::*;

/// Bytes in stretches of the kinds that the decoders specialise in, and of others.
fn random_column(rng: &mut Rng) -> Vec<u8> {
    let mut bytes = Vec::new();
    for _ in 0..rng.usize(1..4) {
        let (end, bits) = (bytes.len() + rng.usize(..40_000), rng.u32(1..40));
        let phrases: Vec<Vec<u8>> = (0..50).map(|_| (0..rng.u32(..=2 * bits)).map(|_| rng.u8(..)).collect()).collect();
        let (kind, mut sorted) = (rng.u8(..7), rng.u64(..1 << 40));
        while bytes.len() < end {
            sorted += rng.u64(1..=1 << bits.saturating_sub(8));
            match kind {
                0 | 1 => bytes.extend(rng.u64(..1 << bits).to_le_bytes()),
                2 => bytes.extend(sorted.to_le_bytes()),
                3 => bytes.extend(&rng.u64(..1 << bits).to_be_bytes()[1..]),
                4 => bytes.extend(&phrases[rng.usize(..phrases.len())]),
                5 => bytes.extend(
                    phrases[rng.usize(..3)]
                        .iter()
                        .take(bits as usize % 9 + 1)
                        .cycle()
                        .take(rng.usize(..99))
                        .chain(&[1]),
                ),
                _ => bytes.extend((0..bits * 3).map(|_| rng.u8(..)).chain([0; 6])),
            }
        }
    }
    bytes
}

/// A sound stream of tags of every form, some of which no compressor would write.
fn random_tags(rng: &mut Rng) -> Vec<u8> {
    let (mut tags, mut size, longest) = (vec![LITERAL, 1], 1usize, rng.usize(1..=64));
    for _ in 0..rng.usize(..5000) {
        let reach = 1 << rng.u32(..16);
        let (mut len, offset) = (rng.usize(1..=longest), rng.usize(1..=size.min(reach)));
        match rng.u8(..100) {
            0 => tags.extend([((len - 1) << 2 | 3) as u8].into_iter().chain((offset as u32).to_le_bytes())),
            1 => tags.extend([61 << 2, len as u8 - 1, 0].into_iter().chain((0..len).map(|_| rng.u8(..)))),
            2..40 if len <= 60 => tags.extend([(len as u8 - 1) << 2].into_iter().chain((0..len).map(|_| rng.u8(..)))),
            40..70 if offset < 2048 => {
                len = len.clamp(4, 11);
                tags.extend([(offset >> 8 << 5 | (len - 4) << 2) as u8 | NEAR_COPY, offset as u8]);
            }
            _ => tags.extend([(len as u8 - 1) << 2 | COPY, offset as u8, (offset >> 8) as u8]),
        }
        size += len;
    }
    [vec![size as u8 | 0x80, (size >> 7) as u8 | 0x80, (size >> 14) as u8], tags].concat()
}

fn random_stream(rng: &mut Rng) -> Vec<u8> {
    if rng.u8(..4) == 0 {
        random_tags(rng)
    } else {
        snap::raw::Encoder::new().compress_vec(&random_column(rng)).unwrap()
    }
}

/// Whether the stream is sound, which all the decoders must agree on.
fn check(compressed: &[u8], size: usize) -> bool {
    let is_sized = snap::raw::decompress_len(compressed).is_ok_and(|len| len == size) && !compressed.is_empty();
    let expected = is_sized.then(|| snap::raw::Decoder::new().decompress_vec(compressed).ok()).flatten();
    let portable = Stream::new(compressed, size).and_then(|mut stream| {
        portable::decode_bulk(&mut stream)?;
        stream.finish()
    });
    assert!(Stream::new(compressed, size).and_then(Stream::finish) == expected);
    assert!(portable == expected);
    assert!(decompress(compressed, size) == expected);
    expected.is_some()
}

#[test]
fn sound_streams_decode_as_snap_decodes_them() {
    for seed in 0..200 {
        let compressed = random_stream(&mut Rng::with_seed(seed));
        assert!(check(&compressed, snap::raw::decompress_len(&compressed).unwrap()), "seed {seed}");
    }
}

#[test]
fn damaged_streams_are_refused_when_snap_refuses_them() {
    let mut refused = 0;
    for seed in 0..100 {
        let mut rng = Rng::with_seed(seed);
        let sound = random_stream(&mut rng);
        let size = snap::raw::decompress_len(&sound).unwrap();
        for _ in 0..6 {
            let mut damaged = sound.clone();
            match rng.u8(..8) {
                0 => damaged.truncate(rng.usize(..sound.len())),
                1 => damaged.extend(&sound[rng.usize(..sound.len())..]),
                _ => damaged[rng.usize(..sound.len())] = rng.u8(..),
            }
            refused += usize::from(!check(&damaged, size));
        }
    }
    assert!((200..550).contains(&refused), "{refused}");
}

#[test]
fn a_size_that_the_input_cannot_yield_is_refused_before_allocating() {
    assert!(Stream::new(&[0xff, 0xff, 0xff, 0xff, 0x07, LITERAL, 1], i32::MAX as usize).is_none());
}

#[test]
fn each_kind_of_column_goes_to_its_own_decoder() {
    let suited = |column: Vec<u8>| {
        let compressed = snap::raw::Encoder::new().compress_vec(&column).unwrap();
        let mut stream = Stream::new(&compressed, column.len()).unwrap();
        while stream.output.len() < 20_000 {
            stream.step().unwrap();
        }
        batch::words(&mut portable::Walks::default(), &mut stream, &mut batch::List::default()).unwrap()
    };
    let mut rng = Rng::with_seed(1);
    assert_eq!(suited((0..20_000u64).flat_map(u64::to_le_bytes).collect()), batch::Decoder::Runs);
    assert_eq!(suited((0..20_000).flat_map(|_| rng.u64(..1 << 21).to_le_bytes()).collect()), batch::Decoder::Words);
    let text = (0..20_000).flat_map(|_| format!("word number {} ", rng.u8(..)).into_bytes());
    assert_eq!(suited(text.collect()), batch::Decoder::Tags);
}
