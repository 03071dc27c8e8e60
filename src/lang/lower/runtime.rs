//! Calls of the C library and of the task system, by name.

use super::Lowerer;
use crate::ir::{Conv, Type, Value, Values};
use crate::kernel::Scalar;
use crate::lang::lex::Name;
use crate::lang::typed::Expr;
use crate::lang::types::Ty;

/// How an address that such a function takes or gives is kept in memory.
pub(super) const ADDRESS: Ty = Ty::uniform(Scalar::U64);

impl<'c> Lowerer<'_, 'c, '_> {
    pub(super) fn call_c(&mut self, name: &str, results: &[Type], args: &[Value]) -> Values {
        let symbol = self.cx.linked_symbol(name);
        self.kernel.call(symbol, Conv::C, results, args)
    }

    /// The library's `__builtin(type, call_c, name, arguments...)`.
    pub(super) fn builtin_c_call(&mut self, name: Name, args: &'c [Expr], result: Ty) -> Values {
        let args: Values = args.iter().map(|arg| self.scalar(arg)).collect();
        let result = if result.is_void() { None } else { Some(self.types.register_type(result)) };
        self.call_c(&self.cx.names[name], result.as_slice(), &args)
    }
}
