//! Reads a module: Cranelift's reader parses it, and each function is built again out of our operations.

use super::natural::UNSUPPORTED;
use super::{attributes, names};
use crate::ir::types::I64;
use crate::ir::verify::Form;
use crate::ir::{
    Align, Block, Builder, Conv, Definition, Fault, Func, Inline, Inst, Linkage, Mem, Module, Op, SourceLoc, StackSlot,
    Symbol, Type, TypeExt, Value, Values, verify,
};
use cranelift_codegen::ir::entities::AnyEntity;
use cranelift_codegen::ir::{BlockCall, ExternalName, Function, InstructionData as Data, Signature, UserFuncName};
use cranelift_codegen::isa::CallConv;
use cranelift_entity::SecondaryMap;
use cranelift_reader::{Details, ParseOptions, parse_test};
use rustc_hash::{FxHashMap, FxHashSet};

/// The reader allocates for every number below the highest that it meets in a function.
const MOST_ENTITIES: u64 = 1 << 22;
const MOST_SLOT_BYTES: u32 = 1 << 28;
/// Stands for a signature that names no convention.
const UNSTATED: CallConv = CallConv::Probestack;

/// Reads and verifies a module whose text starts at the position `base`.
pub(crate) fn parse(text: &str, base: u32) -> Result<Module, Fault> {
    let mut start = base;
    let mut places = Vec::new();
    for line in text.split_inclusive('\n') {
        places.push(SourceLoc::new(start + (line.len() - line.trim_start().len()) as u32));
        start += line.len() as u32;
    }
    let place = |line: usize| places.get(line.saturating_sub(1)).or(places.last()).copied().unwrap_or_default();
    let fault = |line: usize, message: String| Fault { loc: place(line), message };
    if let Some(index) = line_past_limit(text) {
        return Err(fault(index + 1, format!("the numbers of entities add up past the limit of {MOST_ENTITIES}")));
    }
    let options = ParseOptions { default_calling_convention: UNSTATED, ..ParseOptions::default() };
    let file = parse_test(text, options).map_err(|error| fault(error.location.line_number, error.message))?;

    let mut symbols = Symbols::default();
    for (clif, details) in &file.functions {
        let UserFuncName::Testcase(_) = clif.name else {
            return Err(fault(details.location.line_number, "a function needs a name such as `%kernel`".into()));
        };
        let spelling = clif.name.to_string().split_off(1);
        let name = names::unescape(&spelling);
        symbols.own.insert(spelling);
        let symbol = symbols.module.declare(&name, attributes::default_linkage(convention(&clif.signature)));
        if symbols.by_name.insert(name, symbol).is_some() {
            return Err(fault(details.location.line_number, format!("`{}` is defined twice", clif.name)));
        }
    }
    let own: Vec<Symbol> = symbols.module.symbols.keys().collect();
    for (&symbol, (clif, details)) in own.iter().zip(&file.functions) {
        let func = rebuild(clif, &mut symbols, &|entity| place(line_of(details, entity)))?;
        symbols.module.define(symbol, Definition::Function(Box::new(func), Inline::ByCost));
    }
    let Symbols { mut module, mut by_name, .. } = symbols;
    let mut symbol_named = |module: &mut Module, name| import(module, &mut by_name, name);
    for (index, line) in text.lines().enumerate() {
        attributes::read(line, &mut module, &mut symbol_named).map_err(|message| fault(index + 1, message))?;
    }
    for ((_, func), (_, details)) in module.functions().zip(&file.functions) {
        let placed = |found: Fault| {
            if found.loc.is_default() { fault(details.location.line_number, found.message) } else { found }
        };
        verify::check(func, &module, Form::Wide).map_err(placed)?;
    }
    Ok(module)
}

fn line_of(details: &Details, entity: AnyEntity) -> usize {
    details.map.location(entity).unwrap_or(details.location).line_number
}

fn line_past_limit(text: &str) -> Option<usize> {
    let (mut total, mut highest) = (0u64, 0);
    text.lines().position(|line| {
        for word in line.split(';').next().unwrap_or("").split(|c: char| !c.is_alphanumeric() && c != '_') {
            let number = word.trim_start_matches(char::is_alphabetic);
            match &word[..word.len() - number.len()] {
                "function" => (total, highest) = (total + highest, 0),
                "v" | "block" | "ss" | "dss" | "dt" | "gv" | "sig" | "fn" | "region" | "userextname" => {
                    highest = highest.max(number.parse::<u32>().map_or(0, u64::from));
                }
                _ => {}
            }
        }
        total + highest > MOST_ENTITIES
    })
}

fn import(module: &mut Module, by_name: &mut FxHashMap<String, Symbol>, name: String) -> Symbol {
    *by_name.entry(name).or_insert_with_key(|name| module.declare(name, Linkage::Global))
}

#[derive(Default)]
struct Symbols {
    module: Module,
    by_name: FxHashMap<String, Symbol>,
    /// The file's functions as it spells them. One that is named like an operation hides it.
    own: FxHashSet<String>,
}

/// With no convention stated, a function that C could call is a C function.
fn convention(signature: &Signature) -> Conv {
    let has_vectors = signature.params.iter().chain(&signature.returns).any(|param| param.value_type.is_vector());
    match signature.call_conv {
        CallConv::SystemV | CallConv::WindowsFastcall => Conv::C,
        CallConv::Winch => Conv::Vectorcall,
        UNSTATED if !has_vectors && signature.returns.len() <= 1 => Conv::C,
        _ => Conv::Lanes,
    }
}

/// The blocks that the entry reaches, each after one that leads to it, and so after its dominators.
fn reachable(clif: &Function, entry: Block) -> Vec<Block> {
    let (mut order, mut seen, mut next) = (vec![entry], SecondaryMap::<Block, bool>::new(), 0);
    seen[entry] = true;
    while let Some(&block) = order.get(next) {
        let dfg = &clif.dfg;
        let branch = clif.layout.last_inst(block).map(|inst| &dfg.insts[inst]);
        for call in branch.map_or(&[][..], |data| data.branch_destination(&dfg.jump_tables, &dfg.exception_tables)) {
            let target = call.block(&dfg.value_lists);
            if clif.layout.is_block_inserted(target) && !std::mem::replace(&mut seen[target], true) {
                order.push(target);
            }
        }
        next += 1;
    }
    order
}

fn rebuild(clif: &Function, symbols: &mut Symbols, place: &dyn Fn(AnyEntity) -> SourceLoc) -> Result<Func, Fault> {
    let at = |entity: AnyEntity| move |message: String| Fault { loc: place(entity), message };
    let entry = clif.layout.entry_block().ok_or_else(|| at(AnyEntity::Function)("the function has no block".into()))?;
    let [params, results] = [&clif.signature.params, &clif.signature.returns]
        .map(|list| list.iter().map(|param| param.value_type).collect::<Vec<_>>());
    let mut func = Func::new(convention(&clif.signature), &params, &results);
    let order = reachable(clif, entry);
    let (mut blocks, mut values) = (FxHashMap::from_iter(order.iter().map(|&old| (old, old))), FxHashMap::default());
    for old in clif.layout.blocks() {
        let Some(new) = blocks.get_mut(&old) else { continue };
        *new = func.add_block();
        if clif.layout.is_cold(old) && old != entry {
            func.set_cold(*new);
        }
        for &param in clif.dfg.block_params(old) {
            let ty = clif.dfg.value_type(param);
            verify::check_type(ty).map_err(|problem| at(old.into())(format!("{param} {problem}")))?;
            values.insert(param, func.add_param(*new, ty));
        }
    }
    let first = func.entry();
    let (slots, masks) = Default::default();
    let mut reader = Reader { clif, symbols, b: func.at_end(first), block: first, blocks, values, slots, masks };
    for old in order {
        reader.go_to(reader.blocks[&old]);
        for inst in clif.layout.block_insts(old) {
            reader.b.loc = place(inst.into());
            let named = |problem| format!("`{}` {problem}", clif.dfg.insts[inst].opcode());
            let results = reader.inst(inst).map_err(named).map_err(at(inst.into()))?;
            reader.values.extend(clif.dfg.inst_results(inst).iter().copied().zip(results));
        }
    }
    Ok(func)
}

/// What is wrong with an instruction, as words that follow its name.
pub(super) type Built<T = Value> = Result<T, String>;

pub(super) struct Reader<'a> {
    pub(super) clif: &'a Function,
    symbols: &'a mut Symbols,
    pub(super) b: Builder<'a>,
    block: Block,
    blocks: FxHashMap<Block, Block>,
    values: FxHashMap<Value, Value>,
    slots: FxHashMap<StackSlot, StackSlot>,
    /// For a vector whose lanes are known to be 0 or -1, the mask that says which.
    pub(super) masks: FxHashMap<Value, Value>,
}

impl Reader<'_> {
    pub(super) fn go_to(&mut self, block: Block) {
        self.block = block;
        self.b.go_to_end(block);
    }

    /// A block that follows the current one.
    pub(super) fn new_block(&mut self) -> Block {
        self.b.func.add_block_after(self.block)
    }

    fn value(&self, old: Value) -> Built {
        let resolved = self.clif.dfg.value_is_valid(old).then(|| self.clif.dfg.resolve_aliases(old));
        let found = resolved.and_then(|old| self.values.get(&old));
        found.copied().ok_or_else(|| format!("uses {old}, whose definition does not dominate it"))
    }

    pub(super) fn edge(&self, call: BlockCall) -> Built<(Block, Values)> {
        let pool = &self.clif.dfg.value_lists;
        let target = self.blocks.get(&call.block(pool)).ok_or("leads to a block that is not defined")?;
        let args = call.args(pool).map(|arg| self.value(arg.as_value().ok_or("has an argument that is no value")?));
        Ok((*target, args.collect::<Built<_>>()?))
    }

    /// Builds an operation once its types are known to be right.
    pub(super) fn build(&mut self, mut op: Op, results: &[Type], args: &[Value]) -> Built<Values> {
        let types: Vec<Type> = args.iter().map(|&arg| self.b.ty(arg)).collect();
        verify::check_operation(self.b.func, op, results, &types, Form::Wide)?;
        let mut args = Values::from_slice(args);
        if let (Some(at), Some(mem)) = (op.address_operand(), op.mem_mut())
            && Mem::near(mem.offset.into()).is_none()
        {
            args[at] = self.b.with_constant(Op::Add, args[at], i64::from(std::mem::take(&mut mem.offset)) as u64);
        }
        let constant = args.first().and_then(|&arg| self.b.func.constant_of(arg));
        let interned = match (op, constant) {
            (Op::Const(_) | Op::Undef | Op::StackAddr(_) | Op::SymbolAddr(_), _) => self.b.func.intern(op, results[0]),
            (Op::Splat, Some(bits)) if results[0].is_mask() => self.b.constant(results[0], (bits != 0).into()),
            (Op::Splat, Some(bits)) => self.b.constant(results[0], bits),
            _ => {
                let inst = self.b.inst(op, results, &args);
                return Ok(self.b.func.results(inst).into());
            }
        };
        Ok(Values::from_slice(&[interned]))
    }

    pub(super) fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Built {
        Ok(self.build(op, &[ty], args)?[0])
    }

    fn inst(&mut self, inst: Inst) -> Built<Values> {
        let dfg = &self.clif.dfg;
        let args = dfg.inst_args(inst).iter().map(|&arg| self.value(arg)).collect::<Built<Values>>()?;
        let results: Vec<Type> = dfg.inst_results(inst).iter().map(|&result| dfg.value_type(result)).collect();
        results.iter().try_for_each(|&ty| verify::check_type(ty))?;
        match dfg.insts[inst] {
            Data::Call { func_ref, opcode, .. } if !opcode.is_terminator() => {
                let callee = &dfg.ext_funcs[func_ref];
                let (name, conv) = (name_of(&callee.name)?, convention(&dfg.signatures[callee.signature]));
                let is_own = self.symbols.own.contains(&name);
                let reserved = names::read(&name, &mut self.b.func.patterns).filter(|_| !is_own);
                let op = reserved.unwrap_or_else(|| Op::Call(self.symbol(&name), conv));
                let built = match (op, &results[..]) {
                    (Op::Icmp(_) | Op::Fcmp(_), &[ty]) if !ty.is_mask() => {
                        self.through_masks(op, ty, &args).map(|lanes| Values::from_slice(&[lanes]))
                    }
                    _ => self.build(op, &results, &args),
                };
                built.map_err(|problem| format!("of `%{name}` {problem}"))
            }
            Data::CallIndirect { sig_ref, opcode, .. } if !opcode.is_terminator() => {
                self.build(Op::CallIndirect(convention(&dfg.signatures[sig_ref])), &results, &args)
            }
            Data::Jump { destination, .. } => {
                let (target, args) = self.edge(destination)?;
                self.b.jump(target, &args);
                Ok(Values::new())
            }
            Data::Brif { blocks: [taken, other], .. } => {
                let (taken, other) = (self.edge(taken)?, self.edge(other)?);
                self.b.brif(args[0], (taken.0, &taken.1), (other.0, &other.1));
                Ok(Values::new())
            }
            data => match *results {
                [ty] => Ok(Values::from_slice(&[self.expression(data, ty, &args)?])),
                [] => self.statement(data, &args).map(|()| Values::new()),
                _ => Err(UNSUPPORTED.into()),
            },
        }
    }

    fn symbol(&mut self, name: &str) -> Symbol {
        import(&mut self.symbols.module, &mut self.symbols.by_name, names::unescape(name))
    }

    pub(super) fn symbol_address(&mut self, name: &ExternalName) -> Built {
        let symbol = self.symbol(&name_of(name)?);
        self.op(Op::SymbolAddr(symbol), I64, &[])
    }

    pub(super) fn slot_address(&mut self, old: StackSlot) -> Built {
        let data = &self.clif.sized_stack_slots[old];
        if data.size > MOST_SLOT_BYTES || data.align_shift > 12 {
            return Err(format!("names a slot past the limits of {MOST_SLOT_BYTES} bytes and 4096 in alignment"));
        }
        let slot =
            *self.slots.entry(old).or_insert_with(|| self.b.func.add_slot(data.size, Align::of(1 << data.align_shift)));
        self.op(Op::StackAddr(slot), I64, &[])
    }
}

fn name_of(name: &ExternalName) -> Built<String> {
    match name {
        ExternalName::TestCase(name) => Ok(name.to_string()[1..].to_owned()),
        ExternalName::LibCall(call) => Ok(call.to_string()),
        _ => Err("needs a name such as `%callee`".into()),
    }
}
