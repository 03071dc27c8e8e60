//! Which symbols a module needs, and an order in which callees come before their callers.

use crate::ir::{Definition, Func, Linkage, Module, Op, Symbol};
use cranelift_entity::SecondaryMap;

pub(super) struct CallGraph {
    /// The symbols that other objects can reach, each after those that it refers to, but for cycles.
    pub(super) order: Vec<Symbol>,
    /// One more than the highest level that a symbol refers to. Symbols of a level are independent.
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

impl CallGraph {
    pub(super) fn new(module: &Module) -> Self {
        let mut graph = Self {
            order: Vec::new(),
            levels: SecondaryMap::new(),
            references: SecondaryMap::new(),
            recursive: Vec::new(),
        };
        let mut is_seen: SecondaryMap<Symbol, bool> = SecondaryMap::new();
        let visit = |symbol: Symbol| {
            let referents = match &module.symbols[symbol].definition {
                Definition::Function(func, _) => referents(func),
                Definition::Data(data) => data.pointers.iter().map(|pointer| pointer.symbol).collect(),
                Definition::Import | Definition::Dropped => Vec::new(),
            };
            (symbol, referents, 0)
        };
        for (root, decl) in &module.symbols {
            let is_visible = decl.linkage != Linkage::Local
                && matches!(decl.definition, Definition::Function(..) | Definition::Data(_));
            if !is_visible || std::mem::replace(&mut is_seen[root], true) {
                continue;
            }
            let mut stack = vec![visit(root)];
            while let Some((symbol, referents, next)) = stack.last_mut() {
                let Some(&referent) = referents.get(*next) else {
                    graph.levels[*symbol] =
                        1 + referents.iter().map(|&referent| graph.levels[referent]).max().unwrap_or(0);
                    graph.order.push(*symbol);
                    stack.pop();
                    continue;
                };
                *next += 1;
                graph.references[referent] += 1;
                if !std::mem::replace(&mut is_seen[referent], true) {
                    stack.push(visit(referent));
                } else if graph.levels[referent] == 0 {
                    graph.recursive.push(referent);
                }
            }
        }
        graph
    }

    /// Drops the definitions and the imports that nothing needs.
    pub(super) fn drop_unused(&self, module: &mut Module) {
        for (symbol, decl) in &mut module.symbols {
            if self.levels[symbol] == 0 {
                decl.definition = Definition::Dropped;
            }
        }
    }
}
