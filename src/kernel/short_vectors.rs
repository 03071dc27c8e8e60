//! Uniform short vectors, such as `uniform float<3>`, as vectors of the IR.
//!
//! Such a value has a lane for each element, padded to a power of two. The padding is undefined, and no access touches
//! it. The lanes have nothing to do with the gang's, so these methods ignore the mask. Arithmetic, comparisons and
//! conversions work on these vectors as they do on varying values, but a variable cannot hold one.

use super::{Kernel, Scalar};
use crate::ir::{ANY_LANE, Mem, Op, Type, TypeExt, Value};

#[derive(Clone, Copy, Debug)]
pub(crate) struct ShortVector {
    pub(crate) element: Scalar,
    /// At least 2.
    pub(crate) length: u32,
}

impl ShortVector {
    /// Its type in registers, where `bool`s are a mask.
    pub(crate) fn register_type(self) -> Type {
        self.element.varying(self.length.next_power_of_two())
    }

    /// Its type as it is loaded and stored, where `bool`s are bytes.
    fn data_type(self) -> Type {
        self.element.uniform().lanes(self.length.next_power_of_two())
    }

    /// How many bytes its elements take, if it has padding too.
    fn partial_bytes(self) -> Option<u16> {
        if self.length.is_power_of_two() { None } else { Some((self.length * self.element.bytes()) as u16) }
    }
}

impl Kernel<'_> {
    pub(crate) fn load_short_vector(&mut self, vector: ShortVector, address: Value) -> Value {
        let op = match vector.partial_bytes() {
            Some(bytes) => Op::LoadPart(Mem::default(), bytes),
            None => Op::Load(Mem::default()),
        };
        let data = self.op(op, vector.data_type(), &[address]);
        self.bytes_to_mask(vector.element, data)
    }

    pub(crate) fn store_short_vector(&mut self, vector: ShortVector, address: Value, value: Value) {
        let op = match vector.partial_bytes() {
            Some(bytes) => Op::StorePart(Mem::default(), bytes),
            None => Op::Store(Mem::default()),
        };
        let data = self.mask_to_bytes(value);
        self.effect(op, &[data, address]);
    }

    /// A short vector with one uniform value in every element.
    pub(crate) fn fill_short_vector(&mut self, vector: ShortVector, element: Value) -> Value {
        self.splat(vector.register_type(), element)
    }

    pub(crate) fn short_vector_of(&mut self, vector: ShortVector, elements: &[Value]) -> Value {
        let data = self.vector_of(vector.data_type(), elements);
        self.bytes_to_mask(vector.element, data)
    }

    /// The short vector whose elements are those at some positions of another.
    pub(crate) fn swizzle(&mut self, result: ShortVector, source: Value, positions: &[u8]) -> Value {
        let ty = result.data_type();
        let mut lanes: Vec<u16> = positions.iter().map(|&position| position.into()).collect();
        lanes.resize(ty.lane_count() as usize, ANY_LANE);
        let pattern = self.func.patterns.intern(&lanes);
        let data = self.mask_to_bytes(source);
        let shuffled = self.op(Op::Shuffle(pattern), ty, &[data, data]);
        self.bytes_to_mask(result.element, shuffled)
    }
}
