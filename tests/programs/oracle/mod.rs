//! Runs a program as the specification describes: a gang in lockstep, under a mask.
//!
//! Every step gives nothing if the program has no meaning, as happens when shrinking removes a declaration.
//! This file holds the memory. Nothing here is shared with the compiler.

mod control;
mod cross_lane;
mod values;

use crate::number::Ty;
use crate::program::{ARGUMENT, ARRAYS, Cell, Form, INDEX, Id, Lvalue, Program};
use control::Exits;

/// A bit for each lane that is on.
type Mask = u64;
/// The bits of a value in each lane. A uniform value is repeated. Only the lanes that were on have a meaning.
type Lanes = Vec<u64>;

/// Each cell of a local variable takes this many bytes, whatever its type.
const CELL_BYTES: usize = 8;

struct Machine<'p> {
    program: &'p Program,
    width: usize,
    memory: Vec<u8>,
    /// Where each variable in scope begins, for each lane. No function calls itself, so one entry is enough.
    starts: Vec<Option<Vec<usize>>>,
    /// The variables in scope, in the order of their declarations.
    scope: Vec<Id>,
    /// The first iteration of this round of the `foreach`.
    round_start: usize,
    exits: Exits,
}

/// The bytes of the kernel's arrays after it has run with a gang of this width.
pub fn run(program: &Program, width: u32) -> Option<[Vec<u8>; ARRAYS]> {
    let mut machine = Machine {
        program,
        width: width as usize,
        memory: Vec::new(),
        starts: vec![None; program.variables.len()],
        scope: Vec::new(),
        round_start: 0,
        exits: Exits::default(),
    };
    let mut ranges = Vec::new();
    for array in 0..ARRAYS {
        let start = machine.memory.len();
        machine.memory.extend(program.contents(array));
        ranges.push(start..machine.memory.len());
    }
    for array in 0..ARRAYS {
        machine.bind(array, vec![ranges[program.memory_of[array]].start; machine.width]);
    }
    machine.kernel()?;
    Some(program.memory_of.map(|array| machine.memory[ranges[array].clone()].to_vec()))
}

/// The lanes that are on, from the lowest.
fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = mask.trailing_zeros() as usize;
        mask &= mask.checked_sub(1)?;
        Some(lane)
    })
}

/// Those lanes of a mask for which a condition holds.
fn lanes_where(mask: Mask, holds: impl Fn(usize) -> bool) -> Mask {
    lanes(mask).filter(|&lane| holds(lane)).map(|lane| 1 << lane).sum()
}

impl Machine<'_> {
    fn kernel(&mut self) -> Option<()> {
        let (program, all_on) = (self.program, self.all_on());
        self.declare(ARGUMENT, &[self.splat(program.argument as u64)], all_on)?;
        self.statements(&program.prologue, all_on)?;
        for round_start in (0..program.count).step_by(self.width) {
            self.round_start = round_start;
            let mask = lanes_where(all_on, |lane| round_start + lane < program.count);
            let index = (round_start..round_start + self.width).map(|index| index as u64).collect();
            self.declare(INDEX, &[index], mask)?;
            self.block(&program.body, mask)?;
            if self.exits.broken != 0 {
                return None;
            }
        }
        self.statements(&program.epilogue, all_on)?;
        Some(())
    }

    fn all_on(&self) -> Mask {
        Mask::MAX >> (64 - self.width)
    }

    fn splat(&self, bits: u64) -> Lanes {
        vec![bits; self.width]
    }

    /// A value that is computed for each lane that is on.
    fn each_lane(&self, mask: Mask, mut compute: impl FnMut(usize) -> Option<u64>) -> Option<Lanes> {
        let mut result = self.splat(0);
        for lane in lanes(mask) {
            result[lane] = compute(lane)?;
        }
        Some(result)
    }

    fn bind(&mut self, variable: Id, starts: Vec<usize>) {
        self.starts[variable] = Some(starts);
        self.scope.push(variable);
    }

    /// Runs a step, and then frees the variables that it has declared.
    fn scoped<T>(&mut self, step: impl FnOnce(&mut Self) -> T) -> T {
        let (declared, used) = (self.scope.len(), self.memory.len());
        let result = step(self);
        for variable in self.scope.drain(declared..) {
            self.starts[variable] = None;
        }
        self.memory.truncate(used);
        result
    }

    /// Gives a local variable memory, which all lanes share if it is uniform, and a value for each cell.
    fn declare(&mut self, variable: Id, cells: &[Lanes], mask: Mask) -> Option<()> {
        let (start, size) = (self.memory.len(), cells.len() * CELL_BYTES);
        let stride = if self.program.variables[variable].uniform { 0 } else { size };
        self.memory.resize(start + stride * (self.width - 1) + size, 0);
        self.bind(variable, (0..self.width).map(|lane| start + lane * stride).collect());
        self.store_whole(variable, cells, mask)
    }

    fn load_whole(&mut self, variable: Id, mask: Mask) -> Option<Vec<Lanes>> {
        let count = self.program.variables[variable].cells.len();
        (0..count).map(|cell| self.load(&Lvalue::fixed(variable, cell), mask)).collect()
    }

    fn store_whole(&mut self, variable: Id, cells: &[Lanes], mask: Mask) -> Option<()> {
        for (cell, values) in cells.iter().enumerate() {
            let place = Lvalue::fixed(variable, cell);
            let addresses = self.addresses(&place, mask)?;
            self.store_at(&addresses, self.program.type_of(&place), values, mask);
        }
        Some(())
    }

    fn load(&mut self, place: &Lvalue, mask: Mask) -> Option<Lanes> {
        let addresses = self.addresses(place, mask)?;
        self.load_at(&addresses, self.program.type_of(place), mask)
    }

    fn load_at(&self, addresses: &[usize], ty: Ty, mask: Mask) -> Option<Lanes> {
        self.each_lane(mask, |lane| Some(ty.read(&self.memory[addresses[lane]..])))
    }

    fn store_at(&mut self, addresses: &[usize], ty: Ty, values: &[u64], mask: Mask) {
        for lane in lanes(mask) {
            self.memory[addresses[lane]..][..ty.bytes()].copy_from_slice(&values[lane].to_le_bytes()[..ty.bytes()]);
        }
    }

    fn addresses(&mut self, place: &Lvalue, mask: Mask) -> Option<Vec<usize>> {
        let computed = match &place.cell {
            Cell::Computed(index) | Cell::Run(index, _) => self.value(index, mask)?,
            _ => Vec::new(),
        };
        let (variable, count) = (&self.program.variables[place.variable], self.program.count);
        let length = variable.cells.len();
        let cell_bytes = if variable.is_in_memory() { variable.cells[0].bytes() } else { CELL_BYTES };
        let part_offset = place.view.map_or(0, |view| view.part * view.ty.bytes());

        let mut addresses = self.starts[place.variable].clone()?;
        for lane in lanes(mask) {
            let iteration = self.round_start + lane;
            let first_owned = match variable.form {
                Form::Output { reversed: true } => length * count.saturating_sub(iteration + 1),
                Form::Output { reversed: false } => length * iteration,
                _ => 0,
            };
            let cell = match place.cell {
                Cell::Fixed(cell) => first_owned + cell,
                Cell::Computed(_) => first_owned + computed[lane] as usize % length,
                Cell::Neighbour { distance, cell } => first_owned + distance * length + cell,
                Cell::Strided { stride, offset } => stride * iteration + offset,
                Cell::OfLane { offset } => lane + offset,
                Cell::Run(_, offset) => computed[lane] as usize % count + offset,
                Cell::Element(element) => element,
                Cell::Last => self.program.array_length() - 1,
            };
            addresses[lane] += cell * cell_bytes + part_offset;
        }
        Some(addresses)
    }
}
