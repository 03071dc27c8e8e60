//! A table in Arrow's layout: each column is an array of values, and a bitmap of the rows that are not null.

/// The columns, by their positions among a table's [`Buffers`].
#[derive(Clone, Copy)]
pub enum Column {
    Day,
    Quantity,
    /// In cents.
    Price,
    /// In percent.
    Discount,
}

/// Where one column is.
#[repr(C)]
pub struct Buffers {
    pub values: *const i32,
    /// Row `i` is bit `i % 8` of byte `i / 8`.
    pub validity: *const u8,
}

struct Array {
    values: Vec<i32>,
    validity: Vec<u8>,
}

impl Array {
    /// One row in eight is null.
    fn random(rng: &mut fastrand::Rng, rows: usize, end: i32) -> Self {
        Self {
            values: (0..rows).map(|_| rng.i32(0..end)).collect(),
            validity: (0..rows.div_ceil(8)).map(|_| rng.u8(..) | rng.u8(..) | rng.u8(..)).collect(),
        }
    }
}

pub struct Sales([Array; 4]);

impl Sales {
    pub fn random(rows: usize) -> Self {
        let mut rng = fastrand::Rng::with_seed(1);
        Self([365, 50, 10_000, 30].map(|end| Array::random(&mut rng, rows, end)))
    }

    pub fn rows(&self) -> i64 {
        self.0[0].values.len() as i64
    }

    pub fn buffers(&self) -> [Buffers; 4] {
        self.0.each_ref().map(|array| Buffers { values: array.values.as_ptr(), validity: array.validity.as_ptr() })
    }
}
