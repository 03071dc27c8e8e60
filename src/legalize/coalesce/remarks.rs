//! Says what became of a group, and why if its accesses are still one a lane.

use super::groups::Group;
use crate::ir::Func;
use crate::opt::Remark;
use std::collections::BTreeMap;

/// How many accesses of each lane count a plan made.
#[derive(Default)]
pub(super) struct Tally(BTreeMap<u32, u32>);

impl Tally {
    pub(super) fn add(&mut self, lanes: u32) {
        *self.0.entry(lanes).or_default() += 1;
    }
}

/// `safe` says which lanes may make their accesses even if they are off.
pub(super) fn describe(func: &Func, group: &Group, tally: &Tally, safe: &[bool]) -> Remark {
    let (indexed, plain) = if group.is_load { ("gather", "load") } else { ("scatter", "store") };
    let (members, total) = (count(group.members.len(), indexed), tally.0.values().sum::<u32>() as usize);
    let is_wide = tally.0.keys().any(|&lanes| lanes > 1);
    let message = if is_wide {
        let sizes: Vec<String> = tally.0.iter().rev().map(|(lanes, count)| format!("{count} x {lanes}-wide")).collect();
        format!("coalesced {members} into {} ({})", count(total, plain), sizes.join(", "))
    } else {
        let reason = if group.address.has_varying_term(func) {
            "the lanes' addresses are not a constant distance apart, and no neighbour is accessed with them"
        } else if !safe.contains(&false) {
            "the lanes are too far apart to share a wide access"
        } else {
            "some lanes may be off, and their bytes must not be touched"
        };
        let how = if total == 0 { String::new() } else { format!(" as {}", count(total, &format!("scalar {plain}"))) };
        format!("kept {members}{how}: {reason}")
    };
    Remark { loc: func.loc(group.members[0]), message, missed: !is_wide, cause: None }
}

/// A number with its noun, such as "2 gathers".
pub(super) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
