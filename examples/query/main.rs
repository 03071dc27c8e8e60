//! A query engine's inner loop. One scalar Cranelift function decides a row, and runs first through `cranelift-jit` and
//! then through lanelift.
//!
//! ```sql
//! SELECT count(*), sum(price * quantity * (100 - coalesce(discount, 0)))
//! FROM sales WHERE day BETWEEN ? AND ? AND quantity < 30
//! ```

mod row;
mod table;

use cranelift_jit::{JITBuilder, JITModule};
use lanelift::Compiler;
use lanelift::cranelift::module::default_libcall_names;
use lanelift::cranelift::{ClifModule, Input, Output};
use std::time::{Duration, Instant};
use table::Sales;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const DAYS: [i32; 2] = [90, 300];

#[derive(Debug, PartialEq)]
struct Answer {
    count: i64,
    revenue: i64,
}

/// An answer, with the time to compile the query and the time to run it.
type Timed = (Answer, Duration, Duration);

/// What `row` returns, as the C convention passes two integers.
#[repr(C)]
struct Verdict {
    revenue: i64,
    is_selected: i8,
}

fn with_cranelift(sales: &Sales) -> Result<Timed> {
    let start = Instant::now();
    let mut module = JITModule::new(JITBuilder::with_flags(&[("opt_level", "speed")], default_libcall_names())?);
    let id = row::define(&mut module)?;
    module.finalize_definitions()?;
    type Row = unsafe extern "C" fn(*const table::Buffers, i32, i32, i64) -> Verdict;
    // SAFETY: `row::define` gives the function this signature.
    let row = unsafe { std::mem::transmute::<*const u8, Row>(module.get_finalized_function(id)) };
    let compiling = start.elapsed();

    let columns = sales.buffers();
    let mut answer = Answer { count: 0, revenue: 0 };
    for index in 0..sales.rows() {
        // SAFETY: each column has this row.
        let verdict = unsafe { row(columns.as_ptr(), DAYS[0], DAYS[1], index) };
        if verdict.is_selected != 0 {
            answer.count += 1;
            answer.revenue += verdict.revenue;
        }
    }
    Ok((answer, compiling, start.elapsed() - compiling))
}

fn with_lanelift(sales: &Sales) -> Result<Timed> {
    let start = Instant::now();
    let mut clif = ClifModule::new();
    row::define(&mut clif)?;
    let inputs = [Input::Pointer, Input::Uniform, Input::Uniform, Input::Index];
    let module = Compiler::new().vectorize("row", &inputs, &[Output::Sum, Output::Keep]).jit(&clif)?;
    let query = module.kernel::<fn(*const table::Buffers, i32, i32, *mut i64, i64, i64) -> i64>("row")?;
    let compiling = start.elapsed();

    let mut revenue = 0;
    // SAFETY: each column has these rows.
    let count = unsafe { query.call(sales.buffers().as_ptr(), DAYS[0], DAYS[1], &mut revenue, 0, sales.rows()) };
    Ok((Answer { count, revenue }, compiling, start.elapsed() - compiling))
}

/// Prints the best of a few runs, and gives its answer and its whole time.
fn measure(name: &str, sales: &Sales, run: fn(&Sales) -> Result<Timed>) -> Result<(Answer, Duration)> {
    let mut runs = (0..5).map(|_| run(sales)).collect::<Result<Vec<Timed>>>()?;
    runs.sort_by_key(|&(_, compiling, running)| compiling + running);
    let (answer, compiling, running) = runs.swap_remove(0);
    println!("{name:14} {:.2?} = {compiling:.2?} to compile + {running:.2?} to run", compiling + running);
    Ok((answer, compiling + running))
}

fn main() -> Result {
    let sales = Sales::random(1_000_000);
    let (theirs, their_time) = measure("cranelift-jit", &sales, with_cranelift)?;
    let (ours, our_time) = measure("lanelift", &sales, with_lanelift)?;
    if ours != theirs {
        return Err(format!("lanelift gives {ours:?}, and Cranelift {theirs:?}").into());
    }
    println!("Both give {ours:?}. lanelift is {:.1} times as fast.", their_time.div_duration_f64(our_time));
    Ok(())
}

#[test]
fn both_give_the_same_answer() -> Result {
    let sales = Sales::random(1003);
    let (ours, theirs) = (with_lanelift(&sales)?.0, with_cranelift(&sales)?.0);
    assert!(ours.count > 100);
    assert_eq!(ours, theirs);
    Ok(())
}
