//! NumPy's `.npy` files, for little-endian numbers in C order.

use lanelift::{Kind, Pointee};

const MAGIC: &[u8] = b"\x93NUMPY";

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

/// The bytes of an array, unless its element is not a number or it is absurdly large.
pub fn size(element: &str, shape: &[usize]) -> Option<usize> {
    let each = element.strip_prefix(['b', 'i', 'u', 'f', 'c'])?.parse().ok()?;
    shape.iter().try_fold(each, |total: usize, &length| total.checked_mul(length)).filter(|&total| total < 1 << 36)
}

impl Array {
    pub fn parse(file: &[u8]) -> Result<Self, &'static str> {
        let (length, rest) = match file.strip_prefix(MAGIC) {
            Some(&[1, _, a, b, ref rest @ ..]) => (u32::from_le_bytes([a, b, 0, 0]), rest),
            Some(&[2 | 3, _, a, b, c, d, ref rest @ ..]) => (u32::from_le_bytes([a, b, c, d]), rest),
            _ => return Err("it is not a NumPy array"),
        };
        let (header, bytes) = rest.split_at_checked(length as usize).ok_or("it is cut short")?;
        let header = String::from_utf8_lossy(header).replace([' ', '\''], "");
        let field = |key: &str, end: char| header.split_once(key)?.1.split(end).next();
        let element = field("descr:", ',').and_then(|code| code.strip_prefix(['<', '|', '=']));
        let element = element.ok_or("its elements are not little-endian numbers")?;
        let lengths = field("shape:(", ')').ok_or("it has no shape")?.split(',').filter(|length| !length.is_empty());
        let shape: Vec<usize> = lengths.map(str::parse).collect::<Result<_, _>>().map_err(|_| "it has no shape")?;
        if header.contains("fortran_order:True") && shape.len() > 1 {
            return Err("it is in Fortran order; save `numpy.ascontiguousarray` of it");
        }
        let size = size(element, &shape).ok_or("its elements are not numbers")?;
        Ok(Self { element: element.into(), shape, bytes: bytes.get(..size).ok_or("it is cut short")?.into() })
    }

    pub fn to_file(&self) -> Vec<u8> {
        let shape: String = self.shape.iter().map(|length| format!("{length},")).collect();
        let header = format!("{{'descr': '<{}', 'fortran_order': False, 'shape': ({shape}), }}", self.element);
        let before = MAGIC.len() + 4;
        let length = (before + header.len() + 1).next_multiple_of(64) - before;
        let header = format!("{header:0$}\n", length - 1);
        [MAGIC, &[1, 0], &(length as u16).to_le_bytes(), header.as_bytes(), &self.bytes].concat()
    }
}
