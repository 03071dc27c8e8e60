//! Joins the declarations of several targets into those that are right for whichever of them runs.
//!
//! | Differs between targets | Becomes |
//! | --- | --- |
//! | What a pointer leads to | `void` |
//! | A struct's layout | A struct that is declared and not defined |
//! | An enumerator's value | Nothing |
//! | What an export takes or returns by value; the size of a short vector that it reaches | An error |

use super::declarations::{Declarations, Function, HostType, Member, Record, VaryingPointers};
use crate::abi::interface::{Enum, Interface};
use rustc_hash::{FxHashMap, FxHashSet};

/// The declarations of a module, given its interface on each target.
pub(super) fn declarations(interfaces: &[&Interface], varying_pointers: VaryingPointers) -> Declarations {
    let mut merger = Merger::default();
    for interface in interfaces {
        merger.add(Declarations::of(interface, varying_pointers));
    }
    merger.finish()
}

/// Gives a message for the user if a host could not call the exports in one way for all these targets.
pub(crate) fn check_agreement(interfaces: &[&Interface]) -> Result<(), String> {
    let mut merger = Merger::default();
    for interface in interfaces {
        merger.add(Declarations::of(interface, VaryingPointers::Void));
    }
    if let Some(name) = &merger.disputed_function {
        return Err(format!("the export `{name}` does not have the same parameters and result on all targets"));
    }
    check_short_vectors(&Declarations::of(interfaces[0], VaryingPointers::Void), &merger.disputed_records)
}

/// Looks for a disputed short vector among all that the exports of one target can reach.
fn check_short_vectors(target: &Declarations, disputed: &FxHashSet<String>) -> Result<(), String> {
    let mut unvisited: FxHashMap<&str, &Record> = target.records.iter().map(|record| (&*record.name, record)).collect();
    for function in &target.functions {
        // Each type that is yet to be looked at, with the name of the function or the struct that has it.
        let mut pending: Vec<(&HostType, &str)> = function.types().map(|ty| (ty, &*function.name)).collect();
        while let Some((ty, owner)) = pending.pop() {
            let mut reached = Vec::new();
            ty.walk(&mut |part| {
                if let HostType::Struct(name) = part {
                    reached.extend(unvisited.remove(&**name));
                }
            });
            for record in reached {
                if record.is_short_vector && disputed.contains(&record.name) {
                    return Err(format!(
                        "the short vector `{}` in `{owner}`, which the export `{}` shares with its host, does not have \
                         the same size on all targets; use an array, or targets with one element size",
                        record.name, function.name
                    ));
                }
                pending.extend(record.members.iter().flatten().map(|member| (&member.ty, &*record.name)));
            }
        }
    }
    Ok(())
}

#[derive(Default)]
struct Merger {
    merged: Declarations,
    /// The positions in `merged`, by name.
    enums: FxHashMap<String, usize>,
    records: FxHashMap<String, usize>,
    functions: FxHashMap<String, usize>,
    /// The structs whose layouts differ between targets.
    disputed_records: FxHashSet<String>,
    /// The first export whose parameters or result do.
    disputed_function: Option<String>,
}

/// The position of what has this name, after adding it if it is new.
fn position<T: Clone>(positions: &mut FxHashMap<String, usize>, list: &mut Vec<T>, name: &str, item: &T) -> usize {
    *positions.entry(name.into()).or_insert_with(|| {
        list.push(item.clone());
        list.len() - 1
    })
}

impl Merger {
    fn add(&mut self, target: Declarations) {
        for definition in &target.enums {
            let at = position(&mut self.enums, &mut self.merged.enums, definition.key(), definition);
            let own: FxHashSet<_> = definition.enumerators.iter().collect();
            self.merged.enums[at].enumerators.retain(|enumerator| own.contains(enumerator));
        }
        for record in &target.records {
            let at = position(&mut self.records, &mut self.merged.records, &record.name, record);
            if let Some(merged) = merge_records(&self.merged.records[at], record) {
                self.merged.records[at] = merged;
            } else {
                self.disputed_records.insert(record.name.clone());
            }
        }
        for function in &target.functions {
            let at = position(&mut self.functions, &mut self.merged.functions, &function.name, function);
            if let Some(merged) = merge_functions(&self.merged.functions[at], function) {
                self.merged.functions[at] = merged;
            } else if self.disputed_function.is_none() {
                self.disputed_function = Some(function.name.clone());
            }
        }
    }

    fn finish(mut self) -> Declarations {
        // C has no enum without enumerators. One with no name is dropped, and any other is given one.
        self.merged.enums.retain(|definition| !definition.name.is_empty() || !definition.enumerators.is_empty());
        for Enum { name, enumerators } in &mut self.merged.enums {
            if enumerators.is_empty() {
                enumerators.push((format!("{name}_depends_on_the_target"), 0));
            }
        }
        // A struct follows those that it contains, so one pass finds all that contain a disputed one.
        for record in &mut self.merged.records {
            let is_disputed = |name: &String| self.disputed_records.contains(name);
            let holds_disputed =
                |member: &Member| matches!(member.ty.element(), HostType::Struct(name) if is_disputed(name));
            if is_disputed(&record.name) || record.members.iter().flatten().any(holds_disputed) {
                record.members = None;
                self.disputed_records.insert(record.name.clone());
            }
        }
        self.merged
    }
}

/// A type that is right for both, if there is one.
fn merge_types(a: &HostType, b: &HostType) -> Option<HostType> {
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (HostType::Array(a, length), HostType::Array(b, other_length)) if length == other_length => {
            Some(HostType::Array(Box::new(merge_types(a, b)?), *length))
        }
        (&HostType::Pointer { to: ref a, constant, is_reference }, HostType::Pointer { to: b, .. }) => {
            let to = merge_types(a, b).unwrap_or(HostType::Void);
            Some(HostType::Pointer { is_reference: is_reference && to != HostType::Void, to: Box::new(to), constant })
        }
        (HostType::Function { params, result }, HostType::Function { params: others, result: other })
            if params.len() == others.len() =>
        {
            let params = params.iter().zip(others).map(|(a, b)| merge_types(a, b)).collect::<Option<_>>()?;
            Some(HostType::Function { params, result: Box::new(merge_types(result, other)?) })
        }
        _ => None,
    }
}

/// The two must be equal once the types of their members have been merged.
fn merge_records(a: &Record, b: &Record) -> Option<Record> {
    let (mut merged, mut other) = (a.clone(), b.clone());
    for (a, b) in merged.members.iter_mut().flatten().zip(other.members.iter_mut().flatten()) {
        a.ty = merge_types(&a.ty, &b.ty)?;
        b.ty = a.ty.clone();
    }
    (merged == other).then_some(merged)
}

fn merge_functions(a: &Function, b: &Function) -> Option<Function> {
    if a.params.len() != b.params.len() || a.vectorcall_bytes != b.vectorcall_bytes {
        return None;
    }
    let mut merged = a.clone();
    for ((_, ty), (_, other)) in merged.params.iter_mut().zip(&b.params) {
        *ty = merge_types(ty, other)?;
    }
    merged.result = merge_types(&a.result, &b.result)?;
    Some(merged)
}
