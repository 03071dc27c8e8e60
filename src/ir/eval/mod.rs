//! The reference evaluator: runs wide CLIF lane by lane, before or after any pass, and so defines it.
//!
//! It also holds a function to its promises: alignment, `some_active`, and the bounds of each object.

mod accesses;
mod memory;

pub(crate) use super::semantics::Lanes;
pub(crate) use memory::Memory;

use super::semantics::Operand;
use super::{
    Definition, Edge, Func, Inst, Module, Node, Op, StackSlot, Symbol, Type, TypeExt, Value, lane_from_bytes, semantics,
};
use cranelift_entity::SecondaryMap;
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
    /// The byte that fills an undefined lane.
    pub(crate) garbage: u8,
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

impl Frame<'_> {
    fn operand(&self, value: Value) -> Operand<'_> {
        Operand { ty: self.func.ty(value), lanes: &self.values[value] }
    }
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
        Ok(Self { module, memory, addresses, fused, garbage: GARBAGE, steps: 0, depth: 0, float_mode: 0 })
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
            let edge = match func.branch_condition(branch) {
                Some(condition) => Edge::of_outcome(branch, frame.values[condition][0] != 0),
                None if func.op(branch) == Op::Jump => Edge::of_jump(branch),
                None if let Node::JumpTable { index } = func.node(branch) => {
                    let edge = func.edges(block).nth(frame.values[index][0] as usize);
                    edge.ok_or_else(|| String::from("jumps past the end of a table"))?
                }
                None => return Ok(values(&func.args(branch))),
            };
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
        let operand = |&arg: &Value| Operand { ty: func.ty(arg), lanes: &frame.values[arg] };
        let args: Vec<Operand> = func.args(inst).iter().map(operand).collect();
        let ty = func.results(inst).first().map_or(Type::default(), |&result| func.ty(result));
        let owned = |args: &[Operand]| args.iter().map(|arg| arg.lanes.into()).collect();
        let undefined = u64::from_le_bytes([self.garbage; 8]);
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
            Op::Tile(_) => return Err(String::from("uses matrix tiles, which only a processor has").into()),
            Op::Clock => scalar(self.steps),
            Op::Random => {
                return Ok(vec![scalar(self.steps.wrapping_mul(0x9e37_79b9_7f4a_7c15) & ty.lane_ones()), scalar(1)]);
            }
            Op::GetFloatMode => scalar(self.float_mode),
            Op::SetFloatMode => scalar(std::mem::replace(&mut self.float_mode, args[0].lanes[0])),
            _ if op.is_lanewise() => {
                semantics::lanewise(op, ty, &args, self.fused, undefined).ok_or_else(|| String::from("traps"))?
            }
            _ if op.is_pure() => semantics::across_lanes(func, op, ty, &args, undefined),
            _ => match func.access(inst) {
                Some(access) => accesses::perform(&mut self.memory, frame, &access)?,
                None => Lanes::new(),
            },
        };
        Ok(vec![result])
    }

    /// Gives the old value.
    fn atomic(&mut self, op: Op, ty: Type, args: &[Operand]) -> Result<Lanes, String> {
        let (address, operands) = args.split_first().expect("an atomic operation has an address");
        let old = lane_from_bytes(&self.memory.read(address.scalar(), ty.bytes() as usize)?);
        let new = match (op, operands) {
            (Op::Atomic(combine), [value]) => semantics::lane(combine.op(), ty, ty, &[old, value.scalar()]),
            (Op::AtomicCas, [expected, new]) => (old == expected.scalar()).then(|| new.scalar()),
            (_, values) => values.first().map(|value| value.scalar()),
        };
        self.memory.write(address.scalar(), &ty.bytes_of_lanes(&[new.unwrap_or(old)]))?;
        Ok(scalar(old))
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
