//! Which symbols a module needs, and an order in which callees come before their callers.

use crate::ir::{Definition, Func, Linkage, Module, Op, Symbol};
use cranelift_entity::{EntitySet, SecondaryMap};

pub(super) struct CallGraph {
    /// The symbols that other objects can reach, each after those that it refers to, but for cycles.
    pub(super) order: Vec<Symbol>,
    /// One more than the highest level that a symbol refers to. Symbols of a level are independent.
    /// It is 0 for a symbol that nothing needs.
    pub(super) levels: SecondaryMap<Symbol, u32>,
    /// How many calls and other uses each symbol has.
    pub(super) references: SecondaryMap<Symbol, u32>,
    /// The symbols that close a cycle.
    pub(super) recursive: Vec<Symbol>,
}

/// The symbol of each call and each address in a function.
pub(super) fn referents(func: &Func) -> Vec<Symbol> {
    let referent = |inst| match func.op(inst) {
        Op::Call(symbol, _) | Op::SymbolAddr(symbol) => Some(symbol),
        _ => None,
    };
    func.each_inst().filter_map(referent).collect()
}

/// A symbol whose referents are being visited.
struct Visit {
    symbol: Symbol,
    referents: Vec<Symbol>,
    /// How many of them have been.
    done: usize,
}

impl Visit {
    fn new(module: &Module, symbol: Symbol) -> Self {
        let referents = match &module.symbols[symbol].definition {
            Definition::Function(func, _) => referents(func),
            Definition::Data(data) => data.pointers.iter().map(|pointer| pointer.symbol).collect(),
            Definition::Import | Definition::Dropped => Vec::new(),
        };
        Self { symbol, referents, done: 0 }
    }
}

impl CallGraph {
    pub(super) fn new(module: &Module) -> Self {
        let (levels, references) = (SecondaryMap::new(), SecondaryMap::new());
        let mut graph = Self { order: Vec::new(), levels, references, recursive: Vec::new() };
        let mut seen = EntitySet::new();
        for (symbol, decl) in &module.symbols {
            let is_defined = matches!(decl.definition, Definition::Function(..) | Definition::Data(_));
            if decl.linkage != Linkage::Local && is_defined && seen.insert(symbol) {
                graph.search_from(module, symbol, &mut seen);
            }
        }
        graph
    }

    /// A depth-first search with a stack of its own, since chains of calls can be long.
    fn search_from(&mut self, module: &Module, root: Symbol, seen: &mut EntitySet<Symbol>) {
        let mut stack = vec![Visit::new(module, root)];
        while let Some(visit) = stack.last_mut() {
            let Some(&referent) = visit.referents.get(visit.done) else {
                let highest = visit.referents.iter().map(|&referent| self.levels[referent]).max();
                self.levels[visit.symbol] = 1 + highest.unwrap_or(0);
                self.order.push(visit.symbol);
                stack.pop();
                continue;
            };
            visit.done += 1;
            self.references[referent] += 1;
            if seen.insert(referent) {
                stack.push(Visit::new(module, referent));
            } else if self.levels[referent] == 0 {
                // It has been seen and has no level yet, so it is on the stack.
                self.recursive.push(referent);
            }
        }
    }

    pub(super) fn is_needed(&self, symbol: Symbol) -> bool {
        self.levels[symbol] > 0
    }

    /// Drops the definitions and the imports that nothing needs.
    pub(super) fn drop_unused(&self, module: &mut Module) {
        for (symbol, decl) in &mut module.symbols {
            if !self.is_needed(symbol) {
                decl.definition = Definition::Dropped;
            }
        }
    }
}
