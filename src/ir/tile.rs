//! Operations on *tiles*: eight numbered registers that each hold a small matrix, whose shapes a program configures.
//!
//! Tiles are not values. A program names them by constants, and the operations stay in the order that it gives.

use super::types::{I8, I64};
use super::{Fault, Func, Machine, Op, Type};

/// How many tiles there are.
pub(crate) const TILES: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum TileOp {
    LoadConfig,
    StoreConfig,
    /// Forgets the configuration.
    Release,
    Zero,
    Load,
    /// The same, for rows that will not be needed again soon.
    LoadOnce,
    Store,
    /// Adds the product of two tiles to a third. These four take signed or unsigned bytes, and give `i32`s.
    DotSignedSigned,
    DotSignedUnsigned,
    DotUnsignedSigned,
    DotUnsignedUnsigned,
    /// These two give `f32`s.
    DotBrainFloats,
    DotHalves,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TileOperand {
    /// A tile's number, which must be a constant by the last pass.
    Tile,
    Address,
    /// The bytes from one row to the next.
    Stride,
}

impl TileOperand {
    pub(crate) fn ty(self) -> Type {
        if self == Self::Tile { I8 } else { I64 }
    }
}

impl TileOp {
    /// Each with its name in text.
    pub(super) const NAMES: [(Self, &str); 13] = [
        (Self::LoadConfig, "load_config"),
        (Self::StoreConfig, "store_config"),
        (Self::Release, "release"),
        (Self::Zero, "zero"),
        (Self::Load, "load"),
        (Self::LoadOnce, "load_once"),
        (Self::Store, "store"),
        (Self::DotSignedSigned, "dot_ss"),
        (Self::DotSignedUnsigned, "dot_su"),
        (Self::DotUnsignedSigned, "dot_us"),
        (Self::DotUnsignedUnsigned, "dot_uu"),
        (Self::DotBrainFloats, "dot_bf16"),
        (Self::DotHalves, "dot_f16"),
    ];

    pub(crate) fn operands(self) -> &'static [TileOperand] {
        use TileOperand::{Address, Stride, Tile};
        match self {
            Self::LoadConfig | Self::StoreConfig => &[Address],
            Self::Release => &[],
            Self::Zero => &[Tile],
            Self::Load | Self::LoadOnce | Self::Store => &[Tile, Address, Stride],
            _ => &[Tile, Tile, Tile],
        }
    }
}

/// Checks that a back end can compile the operations on tiles of a function that has been through all passes.
pub(crate) fn check(func: &Func, machine: &Machine) -> Result<(), Fault> {
    for inst in func.each_inst() {
        let Op::Tile(op) = func.op(inst) else { continue };
        let refusal = |message: String| Err(Fault { loc: func.loc(inst), message });
        if !machine.has(Op::Tile(op), I64, I64) {
            let oldest = if op == TileOp::DotHalves { "avx512gnr" } else { "avx512spr" };
            return refusal(format!(
                "this target lacks this operation on matrix tiles (AMX), which came with `{oldest}`"
            ));
        }
        let mut seen = Vec::new();
        for (arg, _) in func.args(inst).into_iter().zip(op.operands()).filter(|&(_, &kind)| kind == TileOperand::Tile) {
            match func.constant_of(arg) {
                None => return refusal("the number of a tile must be known at compile time".into()),
                Some(tile @ TILES..) => {
                    return refusal(format!("there is no tile {tile}: they go from 0 to {}", TILES - 1));
                }
                Some(tile) if seen.contains(&tile) => {
                    return refusal(format!("a product takes three different tiles, but this names tile {tile} twice"));
                }
                Some(tile) => seen.push(tile),
            }
        }
    }
    Ok(())
}
