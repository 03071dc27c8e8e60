//! What a debugger shows at one stop: each frame, with its line and the values of its variables.

use super::dwarf::{Block, Debugged, Kind, Reader, Scalar, Variable};
use super::step::Registers;
use gimli::{EvaluationResult, Location, Piece, Register, UnitOffset, Value};

const XMM0: usize = 17;
const XMM16: usize = 67;
const K0: usize = 118;
/// The general registers that a call leaves as they are.
const PRESERVED: [u16; 7] = [3, 6, 7, 12, 13, 14, 15];
/// Addresses this near to the stack pointer are taken to be in the stack.
const STACK_REACH: u64 = 1 << 20;

/// A function that is running.
#[derive(Clone, Copy)]
pub struct Activation {
    /// For a caller, as they were at its call, with the address of that call's last byte.
    pub registers: Registers,
    pub is_caller: bool,
    /// DWARF's CFA.
    pub frame_address: u64,
}

pub struct Frame<'d> {
    pub function: &'d str,
    pub line: u64,
    pub variables: Vec<Seen<'d>>,
}

pub struct Seen<'d> {
    pub id: UnitOffset,
    pub variable: &'d Variable<'d>,
    /// For each of its scalars. It is empty if the variable is optimised out.
    pub values: Vec<Option<u64>>,
    /// The same for what it leads to, if that is a local variable.
    pub target: Vec<Option<u64>>,
    pub is_in_memory: bool,
}

impl Activation {
    /// Its function's frame, and then those of the inlined calls.
    pub fn frames<'d>(&self, debugged: &'d Debugged<'d>) -> Vec<Frame<'d>> {
        let address = self.registers.address;
        let (mut frames, mut blocks): (Vec<Frame>, &[Block]) = (Vec::new(), &debugged.functions);
        while let Some(block) = blocks.iter().find(|block| block.contains(address)) {
            if let Some(function) = &block.function {
                frames.last_mut().into_iter().for_each(|caller| caller.line = block.call_line);
                frames.push(Frame { function, line: debugged.row_at(address).line, variables: Vec::new() });
            }
            let frame = frames.last_mut().expect("a block lies in a function");
            frame.variables.extend(block.variables.iter().map(|&id| self.look_at(debugged, id)));
            blocks = &block.blocks;
        }
        frames
    }

    fn look_at<'d>(&self, debugged: &'d Debugged<'d>, id: UnitOffset) -> Seen<'d> {
        let variable = &debugged.variables[&id];
        let mut seen = Seen { id, variable, values: Vec::new(), target: Vec::new(), is_in_memory: false };
        let pieces = self.locate(debugged, variable);
        if !pieces.is_empty() {
            seen.is_in_memory = matches!(pieces[..], [Piece { location: Location::Address { .. }, .. }]);
            seen.values = variable.scalars.iter().map(|scalar| self.read(&pieces, scalar)).collect();
        }
        // The stack is laid out differently in each build, so its addresses cannot be compared.
        for (value, _) in seen.values.iter_mut().zip(&variable.scalars).filter(|it| it.1.kind == Kind::Address) {
            if let Some(address) = value.take_if(|&mut it| it.abs_diff(self.registers.stack_pointer()) < STACK_REACH)
                && seen.is_in_memory
            {
                let memory = [Piece { size_in_bits: None, bit_offset: None, location: Location::Address { address } }];
                seen.target = variable.target.iter().map(|scalar| self.read(&memory, scalar)).collect();
            }
        }
        seen
    }

    fn locate<'d>(&self, debugged: &Debugged<'d>, variable: &Variable<'d>) -> Vec<Piece<Reader<'d>>> {
        let Some((_, expression)) = variable.locations.iter().find(|it| it.0.contains(&self.registers.address)) else {
            return Vec::new();
        };
        let mut evaluation = expression.evaluation(debugged.encoding);
        let mut result = evaluation.evaluate();
        loop {
            result = match result.expect("the expression is well formed") {
                EvaluationResult::Complete => return evaluation.result(),
                EvaluationResult::RequiresFrameBase => evaluation.resume_with_frame_base(self.frame_address),
                EvaluationResult::RequiresRelocatedAddress(address) => {
                    evaluation.resume_with_relocated_address(address)
                }
                EvaluationResult::RequiresAtLocation(_) => evaluation.resume_with_at_location(Reader::default()),
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(bits_of(self.register(register), 0, 64)))
                }
                EvaluationResult::RequiresMemory { address, size, .. } => {
                    let bits = 8 * u64::from(size);
                    evaluation.resume_with_memory(Value::Generic(bits_of(memory(address, 0, bits), 0, bits)))
                }
                other => panic!("an expression asks for {other:?}"),
            };
        }
    }

    fn register(&self, Register(number): Register) -> &[u8] {
        assert!(!self.is_caller || PRESERVED.contains(&number), "a caller's variable is in register {number}");
        match usize::from(number) {
            number @ ..XMM0 => object::pod::bytes_of(&self.registers.general[number]),
            number @ XMM0..XMM16 => &self.registers.vectors[number - XMM0],
            number @ XMM16..K0 => &self.registers.vectors[number - XMM16 + 16],
            number => object::pod::bytes_of(&self.registers.masks[number - K0]),
        }
    }

    /// One scalar of a variable, unless some of it is optimised out.
    fn read(&self, pieces: &[Piece<Reader>], scalar: &Scalar) -> Option<u64> {
        let (mut skipped, wanted) = (8 * scalar.offset as u64, 8 * scalar.bytes as u64);
        let (mut value, mut found) = (0, 0);
        for piece in pieces {
            let size = piece.size_in_bits.unwrap_or(u64::MAX);
            let (start, count) =
                (piece.bit_offset.unwrap_or(0) + skipped, size.saturating_sub(skipped).min(wanted - found));
            skipped = skipped.saturating_sub(size);
            if count == 0 {
                continue;
            }
            let bits = match piece.location {
                Location::Register { register } => bits_of(self.register(register), start, count),
                Location::Address { address } => bits_of(memory(address, start, count), start, count),
                Location::Value { value } => bits_of(&value.to_u64(u64::MAX).ok()?.to_le_bytes(), start, count),
                Location::Bytes { value } => bits_of(value.slice(), start, count),
                Location::Empty | Location::ImplicitPointer { .. } => return None,
            };
            (value, found) = (value | bits << found, found + count);
        }
        assert_eq!(found, wanted, "the pieces are as large as the variable");
        Some(value)
    }
}

/// The memory from an address up to the end of some bits.
fn memory<'m>(address: u64, start: u64, count: u64) -> &'m [u8] {
    // SAFETY: it is a variable's memory, unless the debug information is wrong, and then the test should fail.
    unsafe {
        std::slice::from_raw_parts(
            std::ptr::with_exposed_provenance(address as usize),
            (start + count).div_ceil(8) as usize,
        )
    }
}

fn bits_of(bytes: &[u8], start: u64, count: u64) -> u64 {
    let (own, mut word) = (&bytes[start as usize / 8..(start + count).div_ceil(8) as usize], [0; 16]);
    word[..own.len()].copy_from_slice(own);
    (u128::from_le_bytes(word) >> (start % 8) & ((1 << count) - 1)) as u64
}
