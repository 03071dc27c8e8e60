//! The reference evaluator: runs wide CLIF lane by lane, before or after any pass, and so defines it.
//!
//! It also holds a function to its promises: alignment, `some_active`, and the bounds of each object.

mod lanes;
mod memory;

pub(crate) use lanes::Lanes;
pub(crate) use memory::Memory;

use super::{Definition, Func, Inst, Module, Op, StackSlot, Symbol, Type, TypeExt, Value, semantics};
use cranelift_entity::SecondaryMap;
use lanes::{Operand, from_bytes, undefined};
use memory::GARBAGE;
use rustc_hash::FxHashMap;

const MOST_STEPS: u64 = 50_000_000;
const MOST_DEPTH: u32 = 500;
const MOST_BYTES: u64 = 1 << 28;

/// Why a run ended without a result.
#[derive(Debug)]
pub(crate) enum Halt {
    /// The program did what it may not.
    Fault(String),
    /// It calls a function of another object, which the evaluator does not know.
    Import(String),
}

impl From<String> for Halt {
    fn from(message: String) -> Self {
        Self::Fault(message)
    }
}

pub(crate) struct Evaluator<'m> {
    module: &'m Module,
    pub(crate) memory: Memory,
    addresses: SecondaryMap<Symbol, u64>,
    /// Whether `Fma` rounds once.
    fused: bool,
    steps: u64,
    depth: u32,
    /// Only kept, so that it can be read back. What its bits mean is the machine's affair.
    float_mode: u64,
}

/// One call of a function.
struct Frame<'m> {
    func: &'m Func,
    values: SecondaryMap<Value, Lanes>,
    slots: FxHashMap<StackSlot, u64>,
    /// What is freed on return.
    stack: Vec<u64>,
}

fn scalar(bits: u64) -> Lanes {
    Lanes::from_slice(&[bits])
}

impl<'m> Evaluator<'m> {
    pub(crate) fn new(module: &'m Module, fused: bool) -> Result<Self, Halt> {
        let (mut memory, mut addresses) = (Memory::default(), SecondaryMap::new());
        let data = |symbol: Symbol| match &module.symbols[symbol].definition {
            Definition::Data(data) => Some(data),
            _ => None,
        };
        for symbol in module.symbols.keys() {
            let mut bytes = data(symbol).map_or(Vec::new(), |data| data.bytes.clone());
            bytes.resize(data(symbol).map_or(0, |data| data.size as usize), 0);
            addresses[symbol] = memory.add(bytes, true);
        }
        for (address, data) in module.symbols.keys().filter_map(|symbol| Some((addresses[symbol], data(symbol)?))) {
            for pointer in &data.pointers {
                let target: u64 = addresses[pointer.symbol];
                memory.write(address + pointer.at, &target.wrapping_add_signed(pointer.addend).to_le_bytes())?;
            }
            if !data.writable {
                memory.protect(address);
            }
        }
        Ok(Self { module, memory, addresses, fused, steps: 0, depth: 0, float_mode: 0 })
    }

    pub(crate) fn call(&mut self, symbol: Symbol, args: Vec<Lanes>) -> Result<Vec<Lanes>, Halt> {
        let Some(func) = self.module.function(symbol) else {
            let args: Vec<u64> = args.iter().map(|arg| arg[0]).collect();
            return Ok(vec![scalar(self.call_import(&self.module.symbols[symbol].name, &args)?)]);
        };
        if self.depth == MOST_DEPTH {
            return Err(format!("calls are nested more than {MOST_DEPTH} deep").into());
        }
        self.depth += 1;
        let mut frame = Frame { func, values: SecondaryMap::new(), slots: FxHashMap::default(), stack: Vec::new() };
        let results = self.run(&mut frame, args);
        frame.stack.into_iter().for_each(|address| _ = self.memory.remove(address));
        self.depth -= 1;
        results
    }

    fn call_address(&mut self, address: u64, args: Vec<Lanes>) -> Result<Vec<Lanes>, Halt> {
        let symbol = self.module.symbols.keys().find(|&symbol| self.addresses[symbol] == address);
        self.call(symbol.ok_or_else(|| format!("calls {address:#x}, which is no function"))?, args)
    }

    fn run(&mut self, frame: &mut Frame<'m>, mut incoming: Vec<Lanes>) -> Result<Vec<Lanes>, Halt> {
        let func = frame.func;
        let mut block = func.entry();
        loop {
            func.params(block).iter().zip(incoming).for_each(|(&param, lanes)| frame.values[param] = lanes);
            for inst in func.insts(block) {
                let results = self.step(frame, inst).map_err(|halt| match halt {
                    Halt::Fault(problem) if !problem.starts_with('`') => {
                        format!("`{}` in {block} {problem}", func.op(inst).name()).into()
                    }
                    halt => halt,
                })?;
                func.results(inst).iter().zip(results).for_each(|(&result, lanes)| frame.values[result] = lanes);
            }
            let branch = func.terminator(block);
            let values = |list: &[Value]| list.iter().map(|&value| frame.values[value].clone()).collect();
            let second = func.op(branch) == Op::Brif && frame.values[func.arg(branch, 0)][0] == 0;
            let Some(edge) = func.edges(block).nth(second.into()) else { return Ok(values(&func.args(branch))) };
            (block, incoming) = (func.target(edge), values(&func.edge_args(edge)));
        }
    }

    fn allocate(&mut self, bytes: u64) -> Result<u64, String> {
        if bytes > MOST_BYTES {
            return Err(format!("asks for {bytes} bytes"));
        }
        Ok(self.memory.add(vec![GARBAGE; bytes as usize], true))
    }

    fn step(&mut self, frame: &mut Frame, inst: Inst) -> Result<Vec<Lanes>, Halt> {
        self.steps += 1;
        if self.steps > MOST_STEPS {
            return Err(format!("is still running after {MOST_STEPS} steps").into());
        }
        let (func, op) = (frame.func, frame.func.op(inst));
        let args: Vec<_> =
            func.args(inst).iter().map(|&arg| Operand { ty: func.ty(arg), lanes: &frame.values[arg] }).collect();
        let ty = func.results(inst).first().map_or(Type::default(), |&result| func.ty(result));
        let owned = |args: &[Operand]| args.iter().map(|arg| arg.lanes.into()).collect();
        let result = match op {
            Op::Call(symbol, _) => return self.call(symbol, owned(&args)),
            Op::CallIndirect(_) => return self.call_address(args[0].lanes[0], owned(&args[1..])),
            Op::Trap => return Err(String::from("is reached").into()),
            Op::SymbolAddr(symbol) => scalar(self.addresses[symbol]),
            Op::StackAddr(slot) if frame.slots.contains_key(&slot) => scalar(frame.slots[&slot]),
            Op::StackAddr(slot) => {
                let address = self.allocate(func.slot_size(slot).into())?;
                frame.slots.insert(slot, address);
                frame.stack.push(address);
                scalar(address)
            }
            Op::Alloca => {
                let address = self.allocate(args[0].lanes[0])?;
                frame.stack.push(address);
                scalar(address)
            }
            Op::Atomic(_) | Op::AtomicSwap | Op::AtomicCas => self.atomic(op, ty, &args)?,
            Op::WholeGang => args[0].lanes.into(),
            Op::Clock => scalar(self.steps),
            Op::Random => {
                return Ok(vec![scalar(self.steps.wrapping_mul(0x9e37_79b9_7f4a_7c15) & ty.lane_ones()), scalar(1)]);
            }
            Op::GetFloatMode => scalar(self.float_mode),
            Op::SetFloatMode => scalar(std::mem::replace(&mut self.float_mode, args[0].lanes[0])),
            _ if op.is_lanewise() => lanes::lanewise(op, ty, &args, self.fused).ok_or_else(|| String::from("traps"))?,
            _ if op.is_pure() => lanes::cross_lane(func, op, ty, &args),
            _ if op.is_read() => self.read(op, ty, &args)?,
            _ if op.is_write() => self.write(op, &args).map(|()| Lanes::new())?,
            _ => Lanes::new(),
        };
        Ok(vec![result])
    }

    fn read(&self, op: Op, ty: Type, args: &[Operand]) -> Result<Lanes, String> {
        let mut bytes = match op {
            Op::MaskedLoad(_) => args[2].bytes(),
            _ => vec![if ty.is_vector() { GARBAGE } else { 0 }; ty.bytes() as usize],
        };
        for (address, range) in pieces(op, ty, args)? {
            bytes[range.clone()].copy_from_slice(&self.memory.read(address, range.len())?);
        }
        Ok(from_bytes(ty, &bytes))
    }

    fn write(&mut self, op: Op, args: &[Operand]) -> Result<(), String> {
        let bytes = args[0].bytes();
        pieces(op, args[0].ty, args)?
            .into_iter()
            .try_for_each(|(address, range)| self.memory.write(address, &bytes[range]))
    }

    fn atomic(&mut self, op: Op, ty: Type, args: &[Operand]) -> Result<Lanes, String> {
        let (address, operand) = (args[0].lanes[0], args[1].lanes[0]);
        let old = from_bytes(ty, &self.memory.read(address, ty.bytes() as usize)?);
        let new = match op {
            Op::Atomic(combine) => semantics::lane(combine.op(), ty, ty, &[old[0], operand]).unwrap_or(undefined(ty)),
            Op::AtomicCas if old[0] == operand => args[2].lanes[0],
            Op::AtomicCas => old[0],
            _ => operand,
        };
        self.memory.write(address, &Operand { ty, lanes: &[new] }.bytes()).map(|()| old)
    }

    /// The C library's memory functions, and a task system that runs each task at once.
    fn call_import(&mut self, name: &str, args: &[u64]) -> Result<u64, Halt> {
        match (name, args) {
            ("memcpy" | "memmove" | "memset", &[_, _, 0]) | ("ISPCSync", _) => {}
            ("memcpy" | "memmove", &[to, from, count]) => {
                self.memory.write(to, &self.memory.read(from, count as usize)?)?
            }
            ("memset", &[to, byte, count]) => {
                self.memory.write(to, &vec![byte as u8; count.min(MOST_BYTES) as usize])?
            }
            ("malloc", &[bytes]) | ("aligned_alloc", &[_, bytes]) => return Ok(self.allocate(bytes)?),
            ("posix_memalign", &[result, _, bytes]) => {
                let address = self.allocate(bytes)?;
                self.memory.write(result, &address.to_le_bytes())?;
                return Ok(0);
            }
            ("free", &[address]) => _ = self.memory.remove(address),
            ("ISPCAlloc", &[_, bytes, _]) => return Ok(self.allocate(bytes)?),
            ("ISPCLaunch", &[_, task, data, x, y, z]) => {
                for index in 0..x * y * z {
                    let args = [data, 0, 1, index, x * y * z, index % x, index / x % y, index / (x * y), x, y, z];
                    self.call_address(task, args.map(scalar).into())?;
                }
            }
            _ => return Err(Halt::Import(name.into())),
        }
        Ok(args.first().copied().unwrap_or(0))
    }
}

/// Each address that an access touches, in order, with the bytes of the value that belong there.
fn pieces(op: Op, ty: Type, args: &[Operand]) -> Result<Vec<(u64, std::ops::Range<usize>)>, String> {
    let (Some(mem), Some(position)) = (op.mem(), op.address_operand()) else { return Ok(Vec::new()) };
    let base = args[position].lanes[0].wrapping_add_signed(mem.offset.into());
    let size = ty.lane_bytes() as usize;
    let mask = op.mask_operand().map(|position| args[position]);
    let active = (0..ty.lane_count() as usize).filter(|&lane| mask.is_some_and(|mask| mask.is_on(lane)));
    let lane_at = |offset: i64, lane: usize| (base.wrapping_add_signed(offset), lane * size..(lane + 1) * size);
    let pieces: Vec<_> = match op {
        Op::LoadPart(_, bytes) | Op::StorePart(_, bytes) => vec![(base, 0..bytes.into())],
        Op::MaskedLoad(_) | Op::MaskedStore(_) => active.map(|lane| lane_at((lane * size) as i64, lane)).collect(),
        Op::CompressStore(_) => active.enumerate().map(|(place, lane)| lane_at((place * size) as i64, lane)).collect(),
        Op::Gather(_, scale) | Op::Scatter(_, scale) => {
            let index = args[position + 1];
            let offset = |lane: usize| Some(index.ty.signed(*index.lanes.get(lane)?).wrapping_mul(scale.into()));
            active.filter_map(|lane| Some(lane_at(offset(lane)?, lane))).collect()
        }
        _ => vec![(base, 0..ty.bytes() as usize)],
    };
    let aligned = |address: u64| address.is_multiple_of(mem.align.bytes().into());
    if !pieces.iter().all(|piece| aligned(if op.is_indexed() { piece.0 } else { base })) {
        return Err(format!("promises an alignment of {} that its address lacks", mem.align.bytes()));
    }
    if mem.some_active && pieces.is_empty() {
        return Err("promises an active lane, and has none".into());
    }
    Ok(pieces)
}
