//! Each form of each kernel against its definition.

use super::*;

fn random_bytes(rng: &mut fastrand::Rng, len: usize) -> Vec<u8> {
    (0..len).map(|_| rng.u8(..)).collect()
}

fn random_mask(rng: &mut fastrand::Rng, len: usize) -> BooleanBuffer {
    let (density, offset) = (rng.f64() * 1.2 - 0.1, rng.usize(..2) * rng.usize(..70));
    (0..len + offset).map(|_| rng.f64() < density).collect::<BooleanBuffer>().slice(offset, len)
}

#[test]
fn unpacks_every_width_from_any_offset() {
    let mut rng = fastrand::Rng::with_seed(1);
    for width in (0..=32).flat_map(|width| [width; 20]) {
        let (first, count) = (rng.usize(..40), rng.usize(..100));
        let packed = random_bytes(&mut rng, ((first + count) * width).div_ceil(8) + PADDING);
        let bit = |index: usize| u32::from(packed[index / 8] >> (index % 8) & 1);
        let number = |index: usize| (0..width).map(|place| bit(index * width + place) << place).sum();
        let expected: Vec<u32> = [7].into_iter().chain((first..first + count).map(number)).collect();
        let narrower =
            |packed: &[u8], width, first, count, out: &mut _| fastest!(unpack(packed, width, first, count, out), Avx2);
        for kernel in [unpack, narrower, portable::unpack] {
            let mut out = vec![7];
            kernel(&packed, width, first, count, &mut out);
            assert_eq!(out, expected, "width {width}");
        }
    }
}

#[test]
fn reads_big_endian_integers_of_every_width() {
    let mut rng = fastrand::Rng::with_seed(2);
    for width in (1..=8).flat_map(|width| [width; 10]) {
        let expected: Vec<i64> = (0..rng.usize(..50)).map(|_| rng.i64(..) >> (64 - 8 * width)).collect();
        let mut bytes: Vec<u8> = expected.iter().flat_map(|value| value.to_be_bytes()[8 - width..].to_vec()).collect();
        bytes.extend(random_bytes(&mut rng, PADDING));
        assert_eq!(big_endian(&bytes, width, expected.len()), expected);
        assert_eq!(portable::big_endian(&bytes, width, expected.len()), expected);
    }
}

#[test]
fn compresses_values_of_each_size() {
    fn check<T: ArrowNativeType>(mask: &BooleanBuffer) {
        let values: Vec<T> = (0..mask.len()).map(T::usize_as).collect();
        let expected: Vec<T> = mask.set_indices().map(T::usize_as).collect();
        assert_eq!(compress(&values, &words(mask)), expected);
        let narrower = |values: &[T], mask: &[u64]| -> Vec<T> { fastest!(compress(values, mask), Avx2) };
        assert_eq!(narrower(&values, &words(mask)), expected);
        assert_eq!(portable::compress(&values, &words(mask)), expected);
    }
    let mut rng = fastrand::Rng::with_seed(3);
    for len in 0..300 {
        let mask = random_mask(&mut rng, len);
        check::<u32>(&mask);
        check::<i64>(&mask);
        check::<i128>(&mask);
    }
}

#[test]
fn deposits_bits_into_a_mask_and_extracts_them_again() {
    let mut rng = fastrand::Rng::with_seed(4);
    for len in 0..400 {
        let mask = random_mask(&mut rng, len);
        let bits = random_mask(&mut rng, mask.count_set_bits());
        let mut next = bits.iter();
        let expected = words(&mask.iter().map(|set| set && next.next().unwrap()).collect());
        assert_eq!(deposit(&words(&bits), &words(&mask)), expected);
        assert_eq!(portable::deposit(&words(&bits), &words(&mask)), expected);
        let among_ones: Vec<u64> = expected.iter().zip(words(&mask)).map(|(bits, mask)| bits | !mask).collect();
        assert_eq!(extract(&among_ones, &words(&mask)), words(&bits));
        assert_eq!(portable::extract(&among_ones, &words(&mask)), words(&bits));
    }
}
