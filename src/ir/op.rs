//! Operations. `operations.rs` has the table of them all.
//!
//! An [`Op`] is polymorphic. At the types where Cranelift has an instruction for it, it is written
//! as that instruction; elsewhere it is a *pseudo-operation*, a call to a reserved name.
//! Lane-wise operations take scalars or vectors. An *undefined* lane holds arbitrary bits, which
//! never cause a trap. A *condition* is an `i8` holding 0 or 1 for scalars, and a mask for vectors.

use super::tile::TileOp;
use super::{Constant, FloatCC, IntCC, Mem, StackSlot, Symbol, Value};
#[cfg(has_cranelift_codegen)]
use cranelift_codegen::ir::Opcode;
use cranelift_entity::entity_impl;
use std::hash::{Hash, Hasher};

/// A shuffle's list of source lanes, interned in its function.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Pattern(u32);
entity_impl!(Pattern, "pattern");

/// In a [`Pattern`], a result lane that is undefined.
pub(crate) const ANY_LANE: u16 = u16::MAX;

/// How a function takes its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Conv {
    /// The platform's C convention. A call is also valid when the callee is variadic.
    C,
    /// The registers of `__vectorcall` on Windows, and `C` elsewhere. The first four integers and the first six
    /// floats or vectors are in registers, whatever their positions, so the front end pads the list.
    Vectorcall,
    /// `C`, for a function that takes the address for its result first, and returns it. AArch64 has a register for that.
    ResultAddress,
    /// Ours: vectors in registers, and several results.
    Lanes,
}

/// How a reduction or an atomic update combines two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Combine {
    Add,
    And,
    Or,
    Xor,
    MinS,
    MinU,
    MaxS,
    MaxU,
    FAdd,
    MinFast,
    MaxFast,
}

impl Combine {
    pub(crate) const ALL: [Self; 11] = {
        use Combine::*;
        [Add, And, Or, Xor, MinS, MinU, MaxS, MaxU, FAdd, MinFast, MaxFast]
    };

    pub(crate) fn op(self) -> Op {
        match self {
            Self::Add => Op::Add,
            Self::And => Op::And,
            Self::Or => Op::Or,
            Self::Xor => Op::Xor,
            Self::MinS => Op::MinS,
            Self::MinU => Op::MinU,
            Self::MaxS => Op::MaxS,
            Self::MaxU => Op::MaxU,
            Self::FAdd => Op::FAdd,
            Self::MinFast => Op::MinFast,
            Self::MaxFast => Op::MaxFast,
        }
    }
}

/// The cache that a prefetch fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Locality {
    L1,
    L2,
    L3,
    Once,
    Write,
}

/// The family of an operation, which fixes its operands and what a pass may do with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    /// No operands and no effects. Constants stand in the entry block.
    Constant,
    /// Lane `n` of the result depends only on lane `n` of the vector operands, and on scalar ones.
    Lanewise,
    /// Lane-wise, and its first two operands may swap.
    Commutative,
    /// Lane-wise, from one lane type to another.
    Convert,
    /// No effects, but moves data between lanes, or between scalars and vectors.
    CrossLane,
    /// Reads memory.
    Read,
    /// Writes memory.
    Write,
    /// May read and write any memory that has escaped, and is never moved or deleted.
    Barrier,
    /// Touches no memory, but is never moved or deleted.
    Pinned,
    /// Ends a block.
    Terminator,
}

macro_rules! operations {
    (
        plain {
            $($(#[$doc:meta])* $plain:ident($($operand:ident),*) $name:literal $class:ident $($opcode:ident)?;)*
        }
        with_immediates {
            $(
                $(#[$rich_doc:meta])*
                $rich:ident[$($field:ident: $field_type:ty),*]($($rich_operand:ident),*) $rich_name:literal $rich_class:ident;
            )*
        }
    ) => {
        /// An operation with its immediates.
        #[derive(Clone, Copy, Debug, Eq)]
        #[repr(u8)]
        pub(crate) enum Op {
            $($(#[$doc])* $plain,)*
            $($(#[$rich_doc])* $rich($($field_type),*),)*
        }

        /// An operation without its immediates.
        enum Kind {
            $($plain,)*
            $($rich,)*
        }

        /// It is what would be derived, but small enough to inline. Against a plain operation it compares one byte.
        impl PartialEq for Op {
            #[inline(always)]
            fn eq(&self, other: &Self) -> bool {
                self.kind() as u8 == other.kind() as u8 && (other.is_plain() || self.has_immediates_of(other))
            }
        }

        impl Hash for Op {
            #[inline(always)]
            fn hash<H: Hasher>(&self, state: &mut H) {
                state.write_u8(self.kind() as u8);
                if !self.is_plain() {
                    self.hash_immediates(state);
                }
            }
        }

        /// An operation with its immediates and its operands, by name.
        #[derive(Clone, Copy, Debug)]
        #[allow(dead_code, reason = "every row has its fields, whether or not a pass reads them")]
        pub(crate) enum Node {
            $($plain { $($operand: Value),* },)*
            $($rich { $($field: $field_type,)* $($rich_operand: Value),* },)*
            /// It has more operands than its row names, as most calls do.
            Other,
        }

        impl Node {
            #[inline]
            pub(crate) fn new(op: Op, operands: &[Value]) -> Self {
                match (op, operands) {
                    $((Op::$plain, &[$($operand),*]) => Self::$plain { $($operand),* },)*
                    $((Op::$rich($($field),*), &[$($rich_operand),*]) => Self::$rich { $($field,)* $($rich_operand),* },)*
                    _ => Self::Other,
                }
            }
        }

        impl Op {
            /// Every operation that has no immediate.
            pub(crate) const PLAIN: &[Op] = &[$(Op::$plain),*];

            #[inline(always)]
            fn kind(&self) -> Kind {
                match self {
                    $(Op::$plain => Kind::$plain,)*
                    $(Op::$rich(..) => Kind::$rich,)*
                }
            }

            #[inline(always)]
            fn is_plain(&self) -> bool {
                matches!(self, $(Op::$plain)|*)
            }

            fn hash_immediates(&self, state: &mut impl Hasher) {
                match self {
                    $(Op::$rich($($field),*) => ($($field,)*).hash(state),)*
                    _ => {}
                }
            }

            fn has_immediates_of(&self, other: &Self) -> bool {
                match self {
                    $(Op::$rich($($field),*) => {
                        let own = ($($field,)*);
                        matches!(other, Op::$rich($($field),*) if own == ($($field,)*))
                    })*
                    _ => true,
                }
            }

            /// The name in text, without immediates.
            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Op::$plain => $name,)*
                    $(Op::$rich(..) => $rich_name,)*
                }
            }

            #[inline(always)]
            pub(crate) fn class(self) -> Class {
                // A `match` would be compiled to a jump, which the processor cannot predict.
                const CLASSES: &[Class] = &[$(Class::$class,)* $(Class::$rich_class,)*];
                CLASSES[self.kind() as usize]
            }

            /// The names of its operands, in order.
            #[inline(always)]
            pub(crate) fn operand_names(self) -> &'static [&'static str] {
                const NAMES: &[&[&str]] = &[$(&[$(stringify!($operand)),*],)* $(&[$(stringify!($rich_operand)),*],)*];
                NAMES[self.kind() as usize]
            }

            /// Cranelift's instruction for a plain operation, at the types where it applies.
            #[cfg(has_cranelift_codegen)]
            pub(crate) fn opcode(self) -> Option<Opcode> {
                match self {
                    $($(Op::$plain => Some(Opcode::$opcode),)?)*
                    _ => None,
                }
            }

            /// The plain operation that a Cranelift instruction stands for.
            #[cfg(feature = "cranelift")]
            pub(crate) fn from_opcode(opcode: Opcode) -> Option<Op> {
                match opcode {
                    $($(Opcode::$opcode => Some(Op::$plain),)?)*
                    _ => None,
                }
            }
        }
    };
}

include!("operations.rs");

impl Op {
    #[inline(always)]
    pub(crate) fn is_lanewise(self) -> bool {
        matches!(self.class(), Class::Lanewise | Class::Commutative | Class::Convert)
    }

    /// Whether the result depends on the operands alone.
    #[inline(always)]
    pub(crate) fn is_pure(self) -> bool {
        matches!(
            self.class(),
            Class::Constant | Class::Lanewise | Class::Commutative | Class::Convert | Class::CrossLane
        )
    }

    #[inline(always)]
    pub(crate) fn is_read(self) -> bool {
        self.class() == Class::Read
    }

    #[inline(always)]
    pub(crate) fn is_write(self) -> bool {
        self.class() == Class::Write
    }

    /// Whether it is an access with an address for each lane.
    #[inline(always)]
    pub(crate) fn is_indexed(self) -> bool {
        matches!(self, Op::Gather(..) | Op::Scatter(..))
    }

    #[inline(always)]
    pub(crate) fn is_shift(self) -> bool {
        matches!(self, Op::Shl | Op::ShrU | Op::ShrS)
    }

    /// Whether it makes integer lanes narrower. After `split`, such an operation may take two registers.
    #[inline(always)]
    pub(crate) fn is_narrowing(self) -> bool {
        matches!(self, Op::Narrow | Op::NarrowSatS | Op::NarrowSatU | Op::MaskNarrow)
    }

    #[inline(always)]
    pub(crate) fn is_division(self) -> bool {
        matches!(self, Op::DivS | Op::DivU | Op::RemS | Op::RemU)
    }

    /// Whether it may write memory.
    #[inline(always)]
    pub(crate) fn may_write(self) -> bool {
        matches!(self.class(), Class::Write | Class::Barrier)
    }

    /// The same operation without its promise not to overflow, or to stay inside an object.
    #[inline(always)]
    pub(crate) fn wrapping(self) -> Op {
        match self {
            Op::AddNsw | Op::PtrAdd => Op::Add,
            Op::SubNsw => Op::Sub,
            Op::MulNsw => Op::Mul,
            op => op,
        }
    }

    #[inline(always)]
    pub(crate) fn mem(mut self) -> Option<Mem> {
        self.mem_mut().copied()
    }

    #[inline(always)]
    pub(crate) fn mem_mut(&mut self) -> Option<&mut Mem> {
        match self {
            Op::Load(mem)
            | Op::LoadPart(mem, _)
            | Op::MaskedLoad(mem)
            | Op::Gather(mem, _)
            | Op::Store(mem)
            | Op::StorePart(mem, _)
            | Op::MaskedStore(mem)
            | Op::Scatter(mem, _)
            | Op::CompressStore(mem) => Some(mem),
            _ => None,
        }
    }

    /// Which operand of a read or a write is its address, or its base.
    #[inline(always)]
    pub(crate) fn address_operand(self) -> Option<usize> {
        match self.class() {
            Class::Read => Some(0),
            Class::Write => Some(1),
            _ => None,
        }
    }

    /// Which operand of an access is its mask.
    #[inline(always)]
    pub(crate) fn mask_operand(self) -> Option<usize> {
        match self {
            Op::MaskedLoad(_) => Some(1),
            Op::Gather(..) | Op::MaskedStore(_) | Op::CompressStore(_) => Some(2),
            Op::Scatter(..) => Some(3),
            _ => None,
        }
    }
}
