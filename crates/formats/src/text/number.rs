//! Numbers as people spell them, with a decimal point or a decimal comma.

use std::ops::Range;

use rddql_expr::{MAX_PRECISION, power_of_ten};

/// A `DOUBLE` gives back any number with this many significant digits.
const SAFE_DIGITS: usize = 15;
/// Programs print a `DOUBLE` with up to this many.
const PRINTED_DIGITS: usize = 17;
const MAX_BYTES: usize = 96;

/// A number without its thousands separators.
pub(super) struct Number {
    /// As Rust parses it.
    plain: [u8; MAX_BYTES],
    len: usize,
    is_negative: bool,
    /// The digits before and after the decimal mark.
    pub whole: usize,
    pub scale: usize,
    pub exponent: Option<i32>,
    /// Whether reading it as a number would lose a leading zero or a plus, as of a postcode or a phone number.
    pub is_code: bool,
    /// Whether plain spaces group its digits, as they do in phone numbers too.
    pub is_spaced: bool,
}

impl Number {
    /// Reads a number whose decimal mark is `mark`. The other mark, a space or an apostrophe may separate thousands.
    pub fn parse(text: &str, mark: u8) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '\u{2212}', '+']).unwrap_or(text);
        let is_negative = unsigned.len() < text.len() && !text.starts_with('+');
        let (plain, exponent) = ([0; MAX_BYTES], None);
        let mut number =
            Self { plain, len: 0, is_negative, whole: 0, scale: 0, exponent, is_code: false, is_spaced: false };
        let mut rest = unsigned;
        number.whole = number.take_digits(&mut rest)?;
        let separator =
            rest.chars().next().filter(|&c| c != char::from(mark) && ",. '\u{a0}\u{202f}\u{2009}’".contains(c));
        if let Some(separator) = separator {
            if !(1..=3).contains(&number.whole) || unsigned.starts_with('0') || is_ip_address(unsigned) {
                return None;
            }
            while let Some(after) = rest.strip_prefix(separator) {
                rest = after;
                number.whole += number.take_digits(&mut rest).filter(|digits| *digits == 3)?;
            }
            number.is_spaced = separator == ' ';
        }
        if let Some(after) = rest.strip_prefix(char::from(mark)) {
            rest = after;
            number.push(".")?;
            number.scale = number.take_digits(&mut rest).filter(|digits| *digits > 0)?;
        }
        if let Some(exponent) = rest.strip_prefix(['e', 'E']).filter(|_| separator.is_none()) {
            number.exponent = Some(exponent.parse::<i16>().ok()?.into());
            number.push(std::mem::take(&mut rest))?;
        }
        number.is_code = number.whole > 1 && unsigned.starts_with('0') || text.starts_with('+') && number.scale == 0;
        (rest.is_empty() && number.whole + number.scale > 0).then_some(number)
    }

    fn take_digits(&mut self, rest: &mut &str) -> Option<usize> {
        let (digits, after) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        *rest = after;
        self.push(digits).map(|()| digits.len())
    }

    fn push(&mut self, text: &str) -> Option<()> {
        self.plain.get_mut(self.len..self.len + text.len())?.copy_from_slice(text.as_bytes());
        self.len += text.len();
        Some(())
    }

    fn magnitude(&self) -> &str {
        str::from_utf8(&self.plain[..self.len]).expect("it is ASCII")
    }

    fn digits(&self) -> impl Iterator<Item = u8> {
        self.plain.iter().copied().filter(u8::is_ascii_digit).take(self.whole + self.scale)
    }

    /// The nearest `DOUBLE`, unless the number is too large or too small for one.
    pub fn float(&self) -> Option<f64> {
        let magnitude: f64 = self.magnitude().parse().ok()?;
        let is_in_range = magnitude.is_finite() && (magnitude > 0.0 || self.digits().all(|digit| digit == b'0'));
        is_in_range.then_some(if self.is_negative { -magnitude } else { magnitude })
    }

    /// The number times ten to the `scale`, if that is a whole number of at most 38 digits.
    pub fn scaled(&self, scale: u8) -> Option<i128> {
        let mut digits = self.digits().map(|digit| i128::from(digit - b'0'));
        let kept = self.whole as i32 + self.exponent.unwrap_or(0) + i32::from(scale);
        let mut value = 0i128;
        for _ in 0..kept {
            value = value.checked_mul(10)?.checked_add(digits.next().unwrap_or(0))?;
        }
        let is_exact = digits.all(|digit| digit == 0) && value < power_of_ten(MAX_PRECISION);
        is_exact.then_some(if self.is_negative { -value } else { value })
    }

    /// Whether a `DOUBLE` keeps its digits, or else it looks like the print-out of one.
    pub fn suits_float(&self) -> bool {
        if self.whole + self.scale <= SAFE_DIGITS || self.exponent.is_some() {
            return true;
        }
        let significant = self.magnitude().trim_matches(['0', '.']).bytes().filter(u8::is_ascii_digit).count();
        let is_printed = |float: f64| {
            let fixed = if self.scale == 0 {
                (float.abs() as u128).to_string()
            } else {
                format!("{:.*}", self.scale, float.abs())
            };
            fixed == self.magnitude() || significant <= PRINTED_DIGITS && float.abs().to_string() == self.magnitude()
        };
        // An id or an amount of money has few decimals, and must come back digit for digit.
        significant <= SAFE_DIGITS
            || significant <= PRINTED_DIGITS && self.scale > 6
            || self.scale <= 6 && self.float().is_some_and(is_printed)
    }
}

fn is_ip_address(text: &str) -> bool {
    text.parse::<std::net::Ipv4Addr>().is_ok()
}

/// `NaN` or an infinity, in any letter case.
pub(super) fn non_finite(text: &str) -> Option<f64> {
    text.ends_with(['n', 'N', 'f', 'F', 'y', 'Y']).then(|| text.parse().ok())?
}

/// The usual spelling of an integer: perhaps a minus, then digits without a leading zero.
///
/// Here and below, padding must follow the range.
#[inline(always)]
pub(super) fn plain_integer(bytes: &[u8], range: Range<usize>) -> Option<i64> {
    let is_negative = bytes[range.start] == b'-';
    let start = range.start + usize::from(is_negative);
    let len = range.end.wrapping_sub(start);
    let value = match len {
        ..=16 => digits(bytes, start, len)? as i64,
        17..=19 => {
            let high = eight_digits(word(bytes, start), len - 16)? * power_of_ten(16) as u64;
            i64::try_from(high + digits(bytes, range.end - 16, 16)?).ok()?
        }
        _ => return None,
    };
    (len == 1 || bytes[start] != b'0').then_some(if is_negative { -value } else { value })
}

/// The usual spelling of a fraction: no exponent, no thousands separator, and digits that a `DOUBLE` is sure to suit.
#[inline(always)]
pub(super) fn plain_float(bytes: &[u8], range: Range<usize>, mark: u8) -> Option<f64> {
    const POWERS: [f64; 16] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
    let is_negative = bytes[range.start] == b'-';
    let start = range.start + usize::from(is_negative);
    let (len, head) = (range.end.wrapping_sub(start), word(bytes, start));
    let marks = head ^ (ONES * u64::from(mark));
    let whole = len.min((marks.wrapping_sub(ONES) & !marks & (ONES * 0x80)).trailing_zeros() as usize / 8);
    let scale = len.wrapping_sub(whole + 1);
    if whole == 0 || whole > 1 && head as u8 == b'0' || scale == 0 {
        return None;
    }
    // Both operands of the division are exact, so it rounds correctly.
    let magnitude = if len <= 8 {
        let before = u64::MAX >> (64 - 8 * whole);
        let count = len - usize::from(whole < len);
        eight_digits(head & before | (head >> 8) & !before, count)? as i64 as f64 / POWERS[(count - whole) & 15]
    } else if bytes[start + whole] != mark {
        return long_float(bytes, range, start, mark);
    } else if len <= SAFE_DIGITS + 1 {
        let value =
            eight_digits(head, whole)? * power_of_ten(scale as u8) as u64 + digits(bytes, start + whole + 1, scale)?;
        value as i64 as f64 / POWERS[scale]
    } else {
        return long_float(bytes, range, start, mark);
    };
    Some(if is_negative { -magnitude } else { magnitude })
}

/// A plain fraction with many digits, which start at `start`.
fn long_float(bytes: &[u8], range: Range<usize>, start: usize, mark: u8) -> Option<f64> {
    let text = &bytes[start..range.end];
    let whole = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let zeros = text.iter().take_while(|byte| matches!(byte, b'0' | b'.')).count();
    let is_plain = match text[whole..].split_first() {
        None => whole <= SAFE_DIGITS,
        Some((&b'.', fraction)) if mark == b'.' && whole > 0 && !fraction.is_empty() && text.len() < MAX_BYTES => {
            let significant = text.len() - zeros - usize::from(zeros == 0);
            let most = if fraction.len() > 6 { PRINTED_DIGITS } else { SAFE_DIGITS };
            significant <= most && fraction.iter().fold(true, |all, byte| all & byte.is_ascii_digit())
        }
        _ => false,
    };
    is_plain.then(|| str::from_utf8(&bytes[range]).ok()?.parse().ok())?
}

pub(super) const ONES: u64 = u64::MAX / 255;

#[inline(always)]
pub(super) fn word(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..at + 8].try_into().expect("eight bytes"))
}

/// The value of 1 to 16 digits.
#[inline(always)]
fn digits(bytes: &[u8], start: usize, len: usize) -> Option<u64> {
    match len {
        1..=8 => eight_digits(word(bytes, start), len),
        9..=16 => Some(
            eight_digits(word(bytes, start), len - 8)? * 100_000_000 + eight_digits(word(bytes, start + len - 8), 8)?,
        ),
        _ => None,
    }
}

/// The value of the first `count` bytes of a word, from 1 to 8, if they are digits. Neighbours merge in three rounds.
#[inline(always)]
pub(super) fn eight_digits(word: u64, count: usize) -> Option<u64> {
    let digits = (word ^ (ONES * 0x30)) << (64 - 8 * count);
    let pairs = (digits.wrapping_mul(1 + (10 << 8)) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(1 + (100 << 16)) >> 16) & 0x0000_ffff_0000_ffff;
    are_digits(digits).then_some(fours.wrapping_mul(1 + (10_000 << 32)) >> 32)
}

/// Whether each byte is below ten.
#[inline(always)]
pub(super) fn are_digits(values: u64) -> bool {
    (values.wrapping_add(ONES * 0x76) | values) & (ONES * 0x80) == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_cuts_agree_with_the_long_way() {
        let (mut random, mut taken) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..200_000 {
            let alphabet: &[u8] = if random.bool() { b"00123456789012345678901234567." } else { b"0123456789-.,e +" };
            let text: String =
                (0..random.usize(1..22)).map(|_| char::from(*random.choice(alphabet).unwrap())).collect();
            let padded = format!("{text}1.5,{}", "7".repeat(64));
            if let Some(integer) = plain_integer(padded.as_bytes(), 0..text.len()) {
                let number = Number::parse(&text, b'.').unwrap();
                assert!(number.scaled(0) == Some(integer.into()) && !number.is_code, "{text}");
            }
            for mark in *b".," {
                if let Some(float) = plain_float(padded.as_bytes(), 0..text.len(), mark) {
                    let number = Number::parse(&text, mark).expect(&text);
                    assert!(number.float() == Some(float) && number.suits_float() && !number.is_code, "{text}");
                    taken += 1;
                }
            }
        }
        assert!(taken > 50_000);
    }
}
