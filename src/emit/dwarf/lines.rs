//! The line table.

use super::{Builder, name_bytes};
use crate::ir::SourceLoc;
use crate::isa::debug::Row;
use gimli::write::{Address, FileId, LineString};
use rustc_hash::FxHashSet;

impl Builder<'_> {
    /// A position's file, line and column, if it is to be shown.
    pub(super) fn locate(&mut self, position: SourceLoc) -> Option<(FileId, u32, u32)> {
        let (path, line, column) = self.source.files.locate(position)?;
        let lines = &mut self.unit.line_program;
        let add = || lines.add_file(LineString::String(name_bytes(path)), lines.default_directory(), None);
        Some((*self.files.entry(path).or_insert_with(add), line, column))
    }

    /// Adds the rows of one function.
    pub(super) fn add_lines(&mut self, rows: &[Row], start: Address, length: u64) {
        self.unit.line_program.begin_sequence(Some(start));
        // A statement of several lines has a breakpoint on each.
        let mut lines_begun = FxHashSet::default();
        let (mut last_place, mut is_in_prologue) = (None, true);
        for row in rows {
            let Some(place @ (file, line, column)) = self.locate(row.position) else { continue };
            let begins_line = row.statement.is_some_and(|statement| lines_begun.insert((statement, file, line)));
            let is_statement = row.begins || begins_line;
            if last_place.replace(place) == Some(place) && !(is_statement && row.statement.is_some()) {
                continue;
            }
            let new = self.unit.line_program.row();
            (new.address_offset, new.file, new.line, new.column) =
                (row.offset.into(), file, line.into(), column.into());
            new.is_statement = is_statement;
            new.prologue_end = (row.offset > 0 || row.statement.is_some()) && std::mem::take(&mut is_in_prologue);
            self.unit.line_program.generate_row();
        }
        self.unit.line_program.end_sequence(length);
    }
}
