//! Each stand-in must answer as Cranelift's own type does.

use super::stand_ins::conditions::{self, CondCode as _};
use super::stand_ins::{handles, types as ours};
use super::{Block, CondCode as _, Constant, FloatCC, Inst, IntCC, SourceLoc, StackSlot, Value, types};

/// All that can be asked of a type, whether it is Cranelift's or a stand-in.
macro_rules! facts_of_type {
    ($ty:expr) => {
        (
            [$ty.index(), $ty.lane_type().index()],
            [$ty.lane_count(), $ty.log2_lane_count(), $ty.lane_bits(), $ty.bits(), $ty.bytes()],
            [$ty.is_vector(), $ty.is_dynamic_vector(), $ty.is_int(), $ty.is_float()],
            [0, 1, 2, 3, 64, 512].map(|factor| $ty.by(factor).map(|ty| ty.index())),
        )
    };
}

#[test]
fn types_agree() {
    let scalars = [
        (ours::I8, types::I8),
        (ours::I16, types::I16),
        (ours::I32, types::I32),
        (ours::I64, types::I64),
        (ours::I128, types::I128),
        (ours::F32, types::F32),
        (ours::F64, types::F64),
    ];
    for (stand_in, real) in scalars {
        for lanes in (0..=8).map(|doublings| 1 << doublings) {
            let (stand_in, real) = (stand_in.by(lanes).unwrap(), real.by(lanes).unwrap());
            assert_eq!(facts_of_type!(stand_in), facts_of_type!(real));
            assert_eq!(stand_in.as_int().index(), real.as_int().index());
            assert_eq!(stand_in.to_string(), real.to_string());
        }
    }
    assert_eq!(facts_of_type!(ours::Type::default()), facts_of_type!(types::INVALID));
    assert_eq!(ours::I32X4.index(), types::I32X4.index());
}

/// All that can be asked of each condition of a type.
macro_rules! facts_of_conditions {
    ($type:ty) => {
        Vec::from_iter(<$type>::all().iter().map(|&cc| {
            let parsed = cc.to_string().parse::<$type>().ok();
            format!("{cc:?} {cc} {} {parsed:?} {:?} {:?}", cc as u8, cc.complement(), cc.swap_args())
        }))
    };
}

#[test]
fn conditions_agree() {
    assert_eq!(facts_of_conditions!(conditions::IntCC), facts_of_conditions!(IntCC));
    assert_eq!(facts_of_conditions!(conditions::FloatCC), facts_of_conditions!(FloatCC));
    for (stand_in, real) in conditions::IntCC::all().iter().zip(IntCC::all()) {
        assert_eq!(stand_in.unsigned().to_string(), real.unsigned().to_string());
    }
}

#[test]
fn handles_agree() {
    macro_rules! compare {
        ($($name:ident)*) => {$(
            assert_eq!(handles::$name::from_u32(7).to_string(), $name::from_u32(7).to_string());
        )*};
    }
    compare!(Block Constant Inst StackSlot Value);
    assert_eq!(handles::SourceLoc::default().bits(), SourceLoc::default().bits());
}
