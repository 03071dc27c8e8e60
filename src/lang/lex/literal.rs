//! The values of number and string literals.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FloatWidth {
    Half,
    Single,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Int {
        /// Already multiplied for `k`, `M` or `G`.
        value: u64,
        unsigned: bool,
        /// How many `l`s the suffix has.
        longs: u8,
        decimal: bool,
    },
    Float {
        /// Already rounded to a `float`, if that is its width.
        value: f64,
        width: FloatWidth,
        /// Whether it has a suffix, but no point and no exponent, as in `1f`.
        bare: bool,
    },
}

/// Reads a `Number` token, or says what is wrong with it.
pub(crate) fn number(text: &str) -> Result<Number, String> {
    let (radix, rest) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &text[2..]),
        [b'0', b'b' | b'B', ..] => (2, &text[2..]),
        _ => (10, text),
    };
    let (digits, suffix) = rest.split_at(rest.find(|c: char| !c.is_digit(radix)).unwrap_or(rest.len()));
    let number = match radix {
        16 if suffix.starts_with(['.', 'p', 'P']) => hex_float(rest),
        10 if suffix.starts_with(['.', 'e', 'E', 'f', 'F', 'd', 'D']) => decimal_float(text),
        10 if digits.len() > 1 && digits.starts_with('0') => return integer(text, digits, 8, suffix),
        _ => return integer(text, digits, radix, suffix),
    };
    number.ok_or_else(|| format!("`{text}` is not a valid floating-point number"))
}

fn integer(text: &str, digits: &str, radix: u32, suffix: &str) -> Result<Number, String> {
    let invalid = || format!("`{text}` is not a valid number");
    let (scale, suffix) = match suffix.as_bytes() {
        [b'k', ..] => (1 << 10, &suffix[1..]),
        [b'M', ..] => (1 << 20, &suffix[1..]),
        [b'G', ..] => (1 << 30, &suffix[1..]),
        _ => (1, suffix),
    };
    let without_u = suffix.strip_prefix(['u', 'U']).or_else(|| suffix.strip_suffix(['u', 'U']));
    let longs = match without_u.unwrap_or(suffix) {
        "" => 0,
        "l" | "L" => 1,
        "ll" | "LL" => 2,
        _ => return Err(invalid()),
    };
    if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
        return Err(invalid());
    }
    let value = u64::from_str_radix(digits, radix).ok().and_then(|value| value.checked_mul(scale));
    let value = value.ok_or_else(|| format!("`{text}` does not fit in 64 bits"))?;
    Ok(Number::Int { value, unsigned: without_u.is_some(), longs, decimal: radix == 10 })
}

/// Parts a floating-point literal into its number and the width that its suffix asks for.
fn float_suffix(text: &str) -> (&str, Option<FloatWidth>) {
    use FloatWidth::{Double, Half, Single};
    for (suffix, width) in [("f16", Half), ("F16", Half), ("f", Single), ("F", Single), ("d", Double), ("D", Double)] {
        if let Some(number) = text.strip_suffix(suffix) {
            return (number, Some(width));
        }
    }
    (text, None)
}

fn decimal_float(text: &str) -> Option<Number> {
    let (body, suffix) = float_suffix(text);
    // As in Fortran, an exponent that is written with `d` makes a `double`.
    let width = suffix.unwrap_or(if body.contains(['d', 'D']) { FloatWidth::Double } else { FloatWidth::Single });
    let value = match width {
        FloatWidth::Single => body.parse::<f32>().ok()?.into(),
        _ if suffix.is_none() => body.replace(['d', 'D'], "e").parse().ok()?,
        _ => body.parse().ok()?,
    };
    Some(Number::Float { value, width, bare: body.bytes().all(|byte| byte.is_ascii_digit()) })
}

/// Reads what follows `0x`.
fn hex_float(text: &str) -> Option<Number> {
    let (mantissa, exponent) = text.split_once(['p', 'P'])?;
    let (exponent, suffix) = float_suffix(exponent);
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let mut exponent = i64::from(exponent.parse::<i32>().ok()?) - 4 * fraction.len() as i64;
    let mut bits = 0u64;
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = u64::from(digit.to_digit(16)?);
        if bits >> 60 == 0 {
            bits = bits << 4 | digit;
        } else {
            // The digit does not fit, but whether it is zero still decides the rounding.
            bits |= u64::from(digit != 0);
            exponent += 4;
        }
    }
    let width = suffix.unwrap_or(FloatWidth::Single);
    let rounded = if width == FloatWidth::Single { f64::from(bits as f32) } else { bits as f64 };
    // Scaling in two halves reaches the denormals and infinity, which one power of two could not.
    let power = |exponent: i64| f64::from_bits(((exponent.clamp(-1022, 1023) + 1023) as u64) << 52);
    let value = rounded * power(exponent / 2) * power(exponent - exponent / 2);
    let value = if width == FloatWidth::Single { f64::from(value as f32) } else { value };
    Some(Number::Float { value, width, bare: false })
}

/// The bytes of a quoted literal, or what is wrong with it.
pub(crate) fn unescape(quoted: &str) -> Result<Vec<u8>, String> {
    let mut rest = &quoted[1..quoted.len() - 1];
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let Some((byte, length)) = escape_sequence(escape) else {
            let letter = escape.chars().next().unwrap_or('\\');
            return Err(format!("`\\{letter}` does not begin a valid escape sequence"));
        };
        bytes.push(byte);
        rest = &escape[length..];
    }
    bytes.extend(rest.bytes());
    Ok(bytes)
}

/// Reads what follows a backslash. Gives the byte that it stands for, and its length.
fn escape_sequence(text: &str) -> Option<(u8, usize)> {
    let byte = match text.bytes().next() {
        Some(b'x') => return leading_digits(&text[1..], 16, 2).map(|(byte, digits)| (byte, 1 + digits)),
        Some(b'0'..=b'7') => return leading_digits(text, 8, 3),
        Some(b'a') => 0x07,
        Some(b'b') => 0x08,
        Some(b'f') => 0x0c,
        Some(b'n') => b'\n',
        Some(b'r') => b'\r',
        Some(b't') => b'\t',
        Some(b'v') => 0x0b,
        Some(itself @ (b'\\' | b'\'' | b'"' | b'?')) => itself,
        Some(_) => return None,
        None => return Some((b'\\', 0)),
    };
    Some((byte, 1))
}

/// The value of the first digits of a text, and how many those are. It reads no more than `most`.
fn leading_digits(text: &str, radix: u32, most: usize) -> Option<(u8, usize)> {
    let count = text.chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
    let value = u8::from_str_radix(&text[..count], radix).ok()?;
    Some((value, count))
}
