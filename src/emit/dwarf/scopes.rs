//! The entries of functions, of the blocks and inlined calls inside them, and of variables.

use super::{Builder, advanced};
use crate::ir::Symbol;
use crate::ir::debug::{Declarations, Home, Role, Scope, Variable, VariableData};
use crate::isa::debug::{Block, BlockKind, Description, Track};
use gimli::write::{Address, AttributeValue, Expression, Location, LocationList, Range, RangeList, UnitEntryId};
use rustc_hash::FxHashMap;

/// Ends the name under which a variable is shown where only its lanes that are on are right.
const ACTIVE_LANES: &str = "__active";
/// Ends the name under which what a pointer leads to is shown, where that has left memory.
const TARGET: &str = "__target";

/// A function that is being written.
struct Function<'a> {
    declarations: &'a Declarations,
    start: Address,
    /// For each of its locations.
    expressions: Vec<Expression>,
}

impl Builder<'_> {
    pub(super) fn add_globals(&mut self) {
        let Some(declarations) = &self.program.module.declarations else { return };
        for &variable in &declarations.globals {
            self.add_variable(self.unit.root(), &declarations.variables[variable], "");
        }
    }

    pub(super) fn add_function(&mut self, symbol: Symbol, description: &Description, start: Address, length: u64) {
        let module = self.program.module;
        let own = self.add(self.unit.root(), gimli::DW_TAG_subprogram, Some(&module.symbols[symbol].name));
        self.set(own, gimli::DW_AT_low_pc, AttributeValue::Address(start));
        self.set_end(own, start, length);
        let Some(declarations) = &module.declarations else { return };
        let mut frame_base = Expression::new();
        frame_base.op(gimli::DW_OP_call_frame_cfa);
        self.set(own, gimli::DW_AT_frame_base, AttributeValue::Exprloc(frame_base));

        let expressions = description.locations.iter().map(|it| self.expression(it)).collect();
        let function = Function { declarations, start, expressions };
        // A block that has no code has no entry, and then neither has any inside it.
        let mut entries: Vec<Option<UnitEntryId>> = Vec::new();
        for block in &description.blocks {
            let entry = match block.kind {
                BlockKind::Function(scope) => Some(self.describe_function(own, declarations, scope)),
                _ if block.ranges.is_empty() => None,
                _ => entries[block.parent].map(|parent| self.add_block(parent, &function, block)),
            };
            entries.push(entry);
            if let Some(entry) = entry {
                self.add_variables(entry, &function, block);
            }
        }
    }

    /// Before version 4, the end of some code is an address and not a length.
    fn set_end(&mut self, entry: UnitEntryId, start: Address, length: u64) {
        match self.unit.version() {
            ..4 => self.set(entry, gimli::DW_AT_high_pc, AttributeValue::Address(advanced(start, length))),
            _ => self.set_number(entry, gimli::DW_AT_high_pc, length),
        }
    }

    fn describe_function(&mut self, entry: UnitEntryId, declarations: &Declarations, scope: Scope) -> UnitEntryId {
        let function = declarations.scopes[scope].function.as_ref().expect("it is a function's own scope");
        self.set_text(entry, gimli::DW_AT_name, &function.name);
        self.set_declared_at(entry, function.position);
        self.set_type(entry, function.result);
        if function.is_external {
            self.set_flag(entry, gimli::DW_AT_external);
        }
        entry
    }

    fn inlined_function(&mut self, declarations: &Declarations, scope: Scope) -> UnitEntryId {
        if let Some(&known) = self.inlined_functions.get(&scope) {
            return known;
        }
        let entry = self.add(self.unit.root(), gimli::DW_TAG_subprogram, None);
        self.set(entry, gimli::DW_AT_inline, AttributeValue::Inline(gimli::DW_INL_inlined));
        self.inlined_functions.insert(scope, entry);
        self.describe_function(entry, declarations, scope)
    }

    fn add_block(&mut self, parent: UnitEntryId, function: &Function, block: &Block) -> UnitEntryId {
        let entry = if let BlockKind::Inlined { function: scope, call, .. } = block.kind {
            let origin = self.inlined_function(function.declarations, scope);
            let entry = self.add(parent, gimli::DW_TAG_inlined_subroutine, None);
            self.set(entry, gimli::DW_AT_abstract_origin, AttributeValue::UnitRef(origin));
            self.set_position(entry, [gimli::DW_AT_call_file, gimli::DW_AT_call_line, gimli::DW_AT_call_column], call);
            entry
        } else {
            self.add(parent, gimli::DW_TAG_lexical_block, None)
        };
        if let [only] = &block.ranges[..] {
            let start = advanced(function.start, only.start.into());
            self.set(entry, gimli::DW_AT_low_pc, AttributeValue::Address(start));
            self.set_end(entry, start, only.len() as u64);
        } else {
            let mut list = vec![Range::BaseAddress { address: function.start }];
            list.extend(block.ranges.iter().map(|it| Range::OffsetPair { begin: it.start.into(), end: it.end.into() }));
            let list = self.unit.ranges.add(RangeList(list));
            self.set(entry, gimli::DW_AT_ranges, AttributeValue::RangeListRef(list));
        }
        entry
    }

    fn add_variables(&mut self, parent: UnitEntryId, function: &Function, block: &Block) {
        let declarations = function.declarations;
        let variables = match block.kind {
            BlockKind::Function(scope) | BlockKind::Inlined { function: scope, .. } | BlockKind::Scope(scope) => {
                &declarations.scopes[scope].variables[..]
            }
            BlockKind::Copy(_) => std::slice::from_ref(&declarations.mask),
        };
        let tracks = block.tracks.iter().filter(|track| !track.entries.is_empty());
        let tracks: FxHashMap<(Variable, Role), &Track> = tracks.map(|it| ((it.variable, it.role), it)).collect();
        for &variable in variables {
            let (data, track) = (&declarations.variables[variable], |role| tracks.get(&(variable, role)).copied());
            let entry = self.add_variable(parent, data, "");
            let own = track(Role::Value).or(track(Role::Mask));
            self.set_locations(entry, function, own);
            // DWARF has implicit pointers for this, but neither lldb nor LLVM's verifier can read them.
            if let (Some(track), Some((ty, _))) = (track(Role::Target), data.target) {
                let is_reference = declarations.is_reference(data);
                let target =
                    if is_reference && own.is_none() { entry } else { self.add_variable(parent, data, TARGET) };
                self.set_type(target, Some(ty));
                self.set_locations(target, function, Some(track));
            }
            if let Some(track) = track(Role::ActiveLanes) {
                let twin = self.add_variable(parent, data, ACTIVE_LANES);
                self.set_locations(twin, function, Some(track));
            }
        }
    }

    fn set_locations(&mut self, entry: UnitEntryId, function: &Function, track: Option<&Track>) {
        let Some(track) = track else { return };
        if let Some(location) = track.permanent {
            let expression = function.expressions[location].clone();
            return self.set(entry, gimli::DW_AT_location, AttributeValue::Exprloc(expression));
        }
        let mut list = vec![Location::BaseAddress { address: function.start }];
        list.extend(track.entries.iter().map(|(range, location)| Location::OffsetPair {
            begin: range.start.into(),
            end: range.end.into(),
            data: function.expressions[*location].clone(),
        }));
        let list = self.unit.locations.add(LocationList(list));
        self.set(entry, gimli::DW_AT_location, AttributeValue::LocationListRef(list));
    }

    /// An entry for a variable, whose name may have a suffix. Only a static one has its location.
    fn add_variable(&mut self, parent: UnitEntryId, data: &VariableData, suffix: &str) -> UnitEntryId {
        let is_parameter = matches!(data.home, Home::Parameter(_)) && suffix.is_empty();
        let tag = if is_parameter { gimli::DW_TAG_formal_parameter } else { gimli::DW_TAG_variable };
        let entry = self.add(parent, tag, Some(&(data.name.clone() + suffix)));
        self.set_declared_at(entry, data.position);
        self.set_type(entry, data.ty);
        match &data.home {
            Home::Parameter(_) | Home::Local(_) | Home::Mask => {}
            Home::Static { symbol, first_bytes, is_external } => {
                if *is_external {
                    self.set_flag(entry, gimli::DW_AT_external);
                }
                if let Some(address) = symbol.and_then(self.program.address) {
                    let mut location = Expression::new();
                    location.op_addr(address);
                    self.set(entry, gimli::DW_AT_location, AttributeValue::Exprloc(location));
                } else if let Some(bytes) = first_bytes {
                    self.set(entry, gimli::DW_AT_const_value, AttributeValue::Block(bytes.clone()));
                }
            }
            Home::Elsewhere => {
                self.set_flag(entry, gimli::DW_AT_external);
                self.set_flag(entry, gimli::DW_AT_declaration);
            }
        }
        entry
    }
}
