//! NumPy's `.npy` files, for little-endian numbers in C order.

use crate::Result;
use lanelift::{Kind, Pointee};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};

const NOT_NUMBERS: &str = "its elements are not numbers";
const MOST_BYTES: usize = 1 << 36;
/// The magic string, the version, and the length of the header, which is one line of Python.
const MOST_PREFIX_BYTES: usize = 12;
/// The header of an array of numbers has two. The parser's time doubles with each level of them.
const MOST_BRACKETS: usize = 8;

pub struct Array {
    /// NumPy's code for the element, without a byte order, such as `f4`.
    pub element: String,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

/// NumPy's code for what a kernel's pointer leads to, if that is a number.
pub fn element_of(pointee: &Pointee) -> Option<String> {
    let letter = match pointee.kind {
        Kind::Bool => 'b',
        Kind::Signed => 'i',
        Kind::Unsigned => 'u',
        Kind::Float => 'f',
        _ => return None,
    };
    Some(format!("{letter}{}", pointee.size))
}

/// The bytes of an array, unless it is absurdly large.
pub fn size(element_bytes: usize, shape: &[usize]) -> Option<usize> {
    let mut total = element_bytes;
    for &length in shape {
        total = total.checked_mul(length)?;
    }
    (total < MOST_BYTES).then_some(total)
}

/// A file's header, and the bytes after it.
fn split_header(file: &[u8]) -> Result<(NpyHeader, &[u8])> {
    let line = file.iter().skip(MOST_PREFIX_BYTES).position(|&byte| byte == b'\n');
    let (mut header, rest) = file.split_at(line.map_or(file.len(), |length| MOST_PREFIX_BYTES + length + 1));
    if header.starts_with(b"\x93NUMPY") && header.iter().filter(|byte| b"([{".contains(byte)).count() > MOST_BRACKETS {
        return Err(NOT_NUMBERS.into());
    }
    let header = NpyHeader::from_reader(&mut header).map_err(|error| format!("it is not a NumPy array: {error}"))?;
    Ok((header, rest))
}

impl Array {
    pub fn parse(file: &[u8]) -> Result<Self> {
        use TypeChar::{Bool, Complex, Float, Int, Uint};
        let (header, data) = split_header(file)?;
        let element = match header.dtype() {
            DType::Plain(element) if matches!(element.type_char(), Bool | Int | Uint | Float | Complex) => element,
            _ => return Err(NOT_NUMBERS.into()),
        };
        if element.endianness() == Endianness::Big {
            return Err("its elements are not little-endian numbers".into());
        }
        let shape: Vec<usize> = header.shape().iter().map(|&length| length as usize).collect();
        if header.order() == Order::Fortran && shape.len() > 1 {
            return Err("it is in Fortran order; save `numpy.ascontiguousarray` of it".into());
        }
        let size = size(element.size_field() as usize, &shape).ok_or("it is too large")?;
        let bytes = data.get(..size).ok_or("it is cut short")?.into();
        Ok(Self { element: format!("{}{}", element.type_char().to_str(), element.size_field()), shape, bytes })
    }

    pub fn to_file(&self) -> Result<Vec<u8>> {
        let dtype = DType::Plain(format!("<{}", self.element).parse()?);
        let shape: Vec<u64> = self.shape.iter().map(|&length| length as u64).collect();
        let mut file =
            WriteOptions::new_header_only().dtype(dtype).shape(&shape).writer(Vec::new()).write_header_only()?;
        file.extend_from_slice(&self.bytes);
        Ok(file)
    }
}
