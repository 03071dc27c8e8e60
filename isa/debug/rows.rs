//! The line table of a function.
//!
//! Every instruction keeps its own place in the source, for profilers. A breakpoint goes only on the first instruction
//! of each copy of a statement.

use super::CodeMap;
use crate::ir::debug::{Id, PointLoc, Points, State};
use crate::ir::{Func, SourceLoc};
use rustc_hash::FxHashSet;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    pub(crate) offset: u32,
    pub(crate) position: SourceLoc,
    /// Whether a statement, or the function, begins here.
    pub(crate) begins: bool,
    /// The copy of a statement that is running here, if there is one.
    pub(crate) statement: Option<Id>,
}

pub(super) fn make(func: &Func, code_map: &CodeMap) -> Vec<Row> {
    let (mut rows, mut begun) = (Vec::new(), FxHashSet::default());
    for &(offset, loc) in &code_map.locs {
        let point = func.points.as_deref().and_then(|points| Some((points, points.point(loc)?)));
        let Some((points, (position, state))) = point else {
            rows.push(Row { offset, position: loc, begins: true, statement: None });
            continue;
        };
        let data = &points.states[state];
        match data.statement {
            None => rows.push(Row { offset, position: data.position, begins: offset == 0, statement: None }),
            Some(_) if loc.is_moved() => rows.push(Row { offset, position, begins: false, statement: None }),
            Some(id) if begun.contains(&id) => rows.push(Row { offset, position, begins: false, statement: Some(id) }),
            Some(_) => begin_statement(points, state, offset, &mut begun, &mut rows),
        }
    }
    rows.retain(|row| !row.position.is_default());
    rows
}

/// A statement that begins with an inlined call begins where the callee's first statement does.
fn begin_statement(points: &Points, state: State, offset: u32, begun: &mut FxHashSet<Id>, rows: &mut Vec<Row>) {
    let first = rows.len();
    for data in points.frames(state).map(|state| &points.states[state]) {
        if data.statement.is_some_and(|id| begun.insert(id)) {
            rows.push(Row { offset, position: data.position, begins: true, statement: data.statement });
        }
    }
    rows[first..].reverse();
}
