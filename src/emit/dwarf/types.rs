//! The entries of types. Only those that something refers to are written.

use super::Builder;
use crate::ir::debug::{SourceType, TypeData};
use gimli::DwTag;
use gimli::write::{AttributeValue, UnitEntryId};

const ADDRESS_BYTES: u64 = 8;

fn tag_and_name(data: &TypeData) -> (DwTag, Option<&str>) {
    match data {
        TypeData::Base { name, .. } => (gimli::DW_TAG_base_type, Some(name)),
        TypeData::Typedef { name, .. } => (gimli::DW_TAG_typedef, Some(name)),
        TypeData::Const(_) => (gimli::DW_TAG_const_type, None),
        TypeData::Pointer(_) => (gimli::DW_TAG_pointer_type, None),
        TypeData::Reference(_) => (gimli::DW_TAG_reference_type, None),
        TypeData::Array { .. } => (gimli::DW_TAG_array_type, None),
        TypeData::Struct { name, .. } => (gimli::DW_TAG_structure_type, name.as_deref()),
        TypeData::Enum { name, .. } => (gimli::DW_TAG_enumeration_type, name.as_deref()),
        TypeData::Function { .. } => (gimli::DW_TAG_subroutine_type, None),
    }
}

impl Builder<'_> {
    /// Gives an entry a type, unless that is `void`.
    pub(super) fn set_type(&mut self, entry: UnitEntryId, ty: Option<SourceType>) {
        let (Some(ty), Some(declarations)) = (ty, &self.program.module.declarations) else { return };
        let own = self.types.get(&ty).copied().unwrap_or_else(|| {
            let (tag, name) = tag_and_name(&declarations.types[ty]);
            let own = self.add(self.unit.root(), tag, name);
            self.types.insert(ty, own);
            self.pending_types.push(ty);
            own
        });
        self.set(entry, gimli::DW_AT_type, AttributeValue::UnitRef(own));
    }

    pub(super) fn finish_types(&mut self) {
        let Some(declarations) = &self.program.module.declarations else { return };
        while let Some(ty) = self.pending_types.pop() {
            self.fill_type(self.types[&ty], &declarations.types[ty]);
        }
    }

    fn fill_type(&mut self, entry: UnitEntryId, data: &TypeData) {
        match *data {
            TypeData::Base { encoding, bytes, .. } => {
                self.set(entry, gimli::DW_AT_encoding, AttributeValue::Encoding(encoding));
                self.set_number(entry, gimli::DW_AT_byte_size, bytes);
            }
            TypeData::Typedef { meaning: inner, .. } | TypeData::Const(inner) => self.set_type(entry, inner),
            TypeData::Pointer(target) | TypeData::Reference(target) => {
                self.set_type(entry, target);
                self.set_number(entry, gimli::DW_AT_byte_size, ADDRESS_BYTES);
            }
            TypeData::Array { element, length, bytes, is_vector } => {
                self.set_type(entry, element);
                if is_vector {
                    self.set_flag(entry, gimli::DW_AT_GNU_vector);
                }
                let indices = self.add(entry, gimli::DW_TAG_subrange_type, None);
                if let Some(length) = length {
                    self.set_number(entry, gimli::DW_AT_byte_size, bytes);
                    self.set_number(indices, gimli::DW_AT_count, length);
                }
            }
            TypeData::Struct { bytes: None, .. } => self.set_flag(entry, gimli::DW_AT_declaration),
            TypeData::Struct { position, bytes: Some(bytes), ref members, .. } => {
                self.set_number(entry, gimli::DW_AT_byte_size, bytes);
                self.set_declared_at(entry, position);
                for member in members {
                    let own = self.add(entry, gimli::DW_TAG_member, Some(&member.name));
                    self.set_type(own, member.ty);
                    self.set_number(own, gimli::DW_AT_data_member_location, member.offset);
                }
            }
            TypeData::Enum { representation, ref enumerators, .. } => {
                self.set_type(entry, Some(representation));
                self.set_number(entry, gimli::DW_AT_byte_size, size_of::<u32>() as u64);
                for (name, value) in enumerators {
                    let own = self.add(entry, gimli::DW_TAG_enumerator, Some(name));
                    self.set_number(own, gimli::DW_AT_const_value, (*value).into());
                }
            }
            TypeData::Function { result, ref params } => {
                self.set_type(entry, result);
                for &param in params {
                    let own = self.add(entry, gimli::DW_TAG_formal_parameter, None);
                    self.set_type(own, param);
                }
            }
        }
    }
}
