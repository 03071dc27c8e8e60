//! The query as a scalar function, built as for any Cranelift module. Nothing here knows of lanes.
//!
//! ```text
//! row(columns, first_day, last_day, index) -> (revenue, is_selected)
//! ```

use crate::Result;
use crate::table::{Buffers, Column};
use lanelift::cranelift::codegen::ir::condcodes::IntCC;
use lanelift::cranelift::codegen::ir::types::{I8, I32, I64};
use lanelift::cranelift::codegen::ir::{AbiParam, Block, InstBuilder, MemFlagsData, Value};
use lanelift::cranelift::frontend::{FunctionBuilder, FunctionBuilderContext};
use lanelift::cranelift::module::{FuncId, Linkage, Module};
use std::mem::offset_of;

struct Row<'a> {
    b: FunctionBuilder<'a>,
    columns: Value,
    index: Value,
    /// Where a row goes that is not selected.
    rejected: Block,
}

impl Row<'_> {
    fn buffer(&mut self, column: Column, field: usize) -> Value {
        let offset = column as usize * size_of::<Buffers>() + field;
        self.b.ins().load(I64, MemFlagsData::trusted().with_readonly(), self.columns, offset as i32)
    }

    fn is_valid(&mut self, column: Column) -> Value {
        let bitmap = self.buffer(column, offset_of!(Buffers, validity));
        let offset = self.b.ins().ushr_imm_u(self.index, 3);
        let address = self.b.ins().iadd(bitmap, offset);
        let byte = self.b.ins().uload8(I32, MemFlagsData::trusted(), address, 0);
        let position = self.b.ins().band_imm_u(self.index, 7);
        let shifted = self.b.ins().ushr(byte, position);
        self.b.ins().band_imm_u(shifted, 1)
    }

    fn value(&mut self, column: Column) -> Value {
        let values = self.buffer(column, offset_of!(Buffers, values));
        let offset = self.b.ins().ishl_imm_u(self.index, 2);
        let address = self.b.ins().iadd(values, offset);
        self.b.ins().load(I32, MemFlagsData::trusted(), address, 0)
    }

    /// Rejects the row unless a condition holds.
    fn require(&mut self, condition: Value) {
        let next = self.b.create_block();
        self.b.ins().brif(condition, next, &[], self.rejected, &[]);
        self.b.switch_to_block(next);
    }

    /// Rejects the row if its value is null.
    fn required_value(&mut self, column: Column) -> Value {
        let is_valid = self.is_valid(column);
        self.require(is_valid);
        self.value(column)
    }

    fn filter(&mut self, first_day: Value, last_day: Value) -> Value {
        let day = self.required_value(Column::Day);
        let is_late_enough = self.b.ins().icmp(IntCC::SignedGreaterThanOrEqual, day, first_day);
        let is_early_enough = self.b.ins().icmp(IntCC::SignedLessThanOrEqual, day, last_day);
        let is_between = self.b.ins().band(is_late_enough, is_early_enough);
        self.require(is_between);

        let quantity = self.required_value(Column::Quantity);
        let is_few = self.b.ins().icmp_imm_s(IntCC::SignedLessThan, quantity, 30);
        self.require(is_few);
        quantity
    }

    /// A null price adds nothing to the sum, and a null discount counts as none.
    fn revenue(&mut self, quantity: Value) -> Value {
        let zero = self.b.ins().iconst(I32, 0);
        let [price, discount] = [Column::Price, Column::Discount].map(|column| {
            let (is_valid, value) = (self.is_valid(column), self.value(column));
            self.b.ins().select(is_valid, value, zero)
        });
        let hundred = self.b.ins().iconst(I32, 100);
        let percent = self.b.ins().isub(hundred, discount);
        let gross = self.b.ins().imul(price, quantity);
        let net = self.b.ins().imul(gross, percent);
        self.b.ins().sextend(I64, net)
    }

    fn finish(&mut self, revenue: Value, is_selected: bool) {
        let is_selected = self.b.ins().iconst(I8, i64::from(is_selected));
        self.b.ins().return_(&[revenue, is_selected]);
    }
}

pub fn define(module: &mut impl Module) -> Result<FuncId> {
    let mut context = module.make_context();
    context.func.signature.params.extend([I64, I32, I32, I64].map(AbiParam::new));
    context.func.signature.returns.extend([I64, I8].map(AbiParam::new));
    let id = module.declare_function("row", Linkage::Export, &context.func.signature)?;

    let mut scratch = FunctionBuilderContext::new();
    let mut b = FunctionBuilder::new(&mut context.func, &mut scratch);
    let (entry, rejected) = (b.create_block(), b.create_block());
    b.append_block_params_for_function_params(entry);
    b.switch_to_block(entry);
    let &[columns, first_day, last_day, index] = b.block_params(entry) else { unreachable!("there are four") };

    let mut row = Row { b, columns, index, rejected };
    let quantity = row.filter(first_day, last_day);
    let revenue = row.revenue(quantity);
    row.finish(revenue, true);
    row.b.switch_to_block(rejected);
    let nothing = row.b.ins().iconst(I64, 0);
    row.finish(nothing, false);

    row.b.seal_all_blocks();
    row.b.finalize(module.target_config());
    module.define_function(id, &mut context)?;
    Ok(id)
}
