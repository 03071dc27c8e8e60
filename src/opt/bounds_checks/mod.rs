//! Makes a copy of a kernel that takes the length of each pointer's slice, and fails before it would leave an object.
//!
//! The kernel has been simplified, with all its callees inlined. That may have used promises which are not true, such
//! as that signed integers never overflow. But the checks go into whatever has come of it, and those promises are then
//! taken out. So no later pass can make an access go anywhere but where it was checked to go.
//!
//! | File | Job |
//! | --- | --- |
//! | `calls` | Refuses the instructions that cannot be made safe |
//! | `objects` | Finds the slices, slots and variables that an address may be in |
//! | `sites` | Builds each access's address again, in 64 bits, from the very terms that are checked |
//! | `promises` | Takes the promises out |
//! | `checks` | Builds the test before an access |
//! | `ranges` | Tests a loop's whole ranges before it, and gives it a copy that then needs no other test for them |

mod calls;
mod checks;
mod objects;
mod promises;
mod ranges;
mod sites;

use crate::analysis::lanes::Addressing;
use crate::ir::{Cfg, Fault, Func, Inst, Loops, Module};
use objects::Objects;
use std::rc::Rc;

/// What is known of a kernel besides its code.
pub(crate) struct Request<'a> {
    /// For each parameter that is a pointer, its position and its name.
    pub(crate) slices: &'a [(usize, &'a str)],
    /// Whether an import is a function that no arguments can make unsafe.
    pub(crate) is_harmless: &'a dyn Fn(&str) -> bool,
    /// Whether an import is the C library's.
    pub(crate) is_from_c: &'a dyn Fn(&str) -> bool,
    pub(crate) addressing: Addressing,
}

/// The message is words that follow "as".
fn refusal(func: &Func, inst: Inst, reason: impl Into<String>) -> Fault {
    Fault { loc: func.position(func.loc(inst)), message: reason.into() }
}

/// Adds a parameter for the bytes of each slice, and the checks. Gives whether each slice may be written.
pub(crate) fn add(func: &mut Func, module: &mut Module, request: &Request) -> Result<Vec<bool>, Fault> {
    calls::end_blocks_at_failures(func);
    sites::share_loads(func);
    ranges::add_preheaders(func);
    let cfg = Cfg::new(func);
    let loops = Rc::new(Loops::new(func, &cfg));
    let mut objects = Objects::new(func, request.slices);
    let runs = calls::find_runs(func, module, request)?;
    let runs = sites::locate_runs(func, &cfg, module, &mut objects, runs)?;
    let mut sites = sites::find(func, &cfg, &loops, module, &mut objects, request.addressing)?;
    let counted = ranges::find_loops(func, &cfg, &loops);

    promises::remove(func);
    for site in &sites {
        site.rebuild(func, objects.are_never_written(&site.objects));
    }
    sites = sites::merge(sites);
    sites.retain(|site| !site.is_always_inside(func));
    let tested = ranges::test_before_loops(func, &cfg, &loops, &counted, &mut sites);
    for site in &sites {
        checks::before_site(func, site);
    }
    for run in &runs {
        checks::before_run(func, run);
    }
    checks::before_divisions(func);
    ranges::make_versions(func, &counted, &tested);
    objects.clear_slots(func, module)?;
    func.forget_folding();
    Ok(objects.written)
}
