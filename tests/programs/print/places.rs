//! Places as ISPC source.

use super::{Printer, rate};
use crate::program::{Cell, Form, Lvalue};

/// Ways to write the index `$i` with large numbers that cancel. The constant `$k` equals `bias` and `$w` equals
/// `wide_bias`, which the compiler does not know. `$m` is `-$k` as a `uint32`. No signed sum overflows.
pub const CANCELLING_INDICES: &[&str] = &[
    "$i + bias - $k",
    "$i - bias + $k",
    "$i + $k - bias",
    "$i - $k + bias",
    "($i ^ bias) - $k",
    "(int64)($i ^ bias) - $k",
    "(uint)$i + (uint)bias + $m",
    "(uint)$i - (uint)bias + (uint)$k",
    "(uint)($i ^ bias) + $m",
    "(int64)((uint)bias + $m) + $i",
    "(uint16)((uint16)$i + (uint16)bias + (uint16)$m)",
    "$i + wide_bias - $w",
    "($i ^ wide_bias) - $w",
    "(uint64)$i - (uint64)wide_bias + (uint64)$w",
];

/// Ways to write element `$i` of the array `$a`, some of which mention another array, `$b`. Their elements have `$s`
/// and `$t` bytes. `$p` is a pointer to the element's type, and `$r` is its variability. Every array is aligned to
/// 8 bytes.
pub const INDIRECT_ELEMENTS: &[&str] = &[
    "(*($a + $i))",
    "(($p $r)(void * $r)($a + $i))[0]",
    "(($p $r)((uniform int8 * uniform)$a + $i * $s))[0]",
    "(($p uniform)(uint64)$a)[$i]",
    "(($p $r)((uint64)$a + (uint64)$i * $s))[0]",
    "$a[&$b[$i] - $b]",
    "$a[$i + (($b + n) - $b) - n]",
    "$a[((int64)&$b[$i] - (int64)$b) / $t]",
    "(($p $r)((uint64)$a + ((uint64)($b + $i) - (uint64)$b) / $t * $s))[0]",
    "(($p $r)((uint64)$b + ((uint64)($a + $i) - (uint64)$b)))[0]",
    "(($p $r)(((uint64)$b & 7) + (uint64)($a + $i)))[0]",
];

impl Printer<'_> {
    pub(super) fn place(&self, place: &Lvalue) -> String {
        let cell = self.cell(place);
        let Some(view) = place.view else { return cell };
        let variable = &self.program.variables[place.variable];
        let data_rate = rate(variable.uniform || variable.is_in_memory());
        format!("(({data_rate} {} * {})&{cell})[{}]", view.ty.name(), rate(place.has_uniform_address), view.part)
    }

    /// The place without its view.
    fn cell(&self, place: &Lvalue) -> String {
        let id = place.variable;
        match self.program.variables[id].form {
            Form::Scalar | Form::Reference => format!("v{id}"),
            Form::Pointer { .. } => format!("(*v{id})"),
            Form::Struct => format!("v{id}.m{}", self.plain_index(place)),
            Form::Array | Form::ShortVector | Form::Input | Form::Output { .. } => self.element(place),
        }
    }

    fn element(&self, place: &Lvalue) -> String {
        let (array, index) = (place.variable, self.index(place));
        let Some((pattern, other)) = place.spelling.element else { return format!("v{array}[{index}]") };
        let ty = self.program.element(array);
        pattern
            .replace("$a", &format!("v{array}"))
            .replace("$b", &format!("v{other}"))
            .replace("$s", &ty.bytes().to_string())
            .replace("$t", &self.program.element(other).bytes().to_string())
            .replace("$p", &format!("uniform {} *", ty.name()))
            .replace("$r", rate(place.has_uniform_address))
            .replace("$i", &format!("({index})"))
    }

    fn index(&self, place: &Lvalue) -> String {
        let index = self.plain_index(place);
        let Some(pattern) = place.spelling.index else { return index };
        pattern
            .replace("$k", &self.program.bias.to_string())
            .replace("$m", &format!("{}u", self.program.bias.wrapping_neg().cast_unsigned()))
            .replace("$w", &format!("{}ll", self.program.wide_bias))
            .replace("$i", &format!("(int)({index})"))
    }

    fn plain_index(&self, place: &Lvalue) -> String {
        let (variable, iteration) = (&self.program.variables[place.variable], &self.iteration);
        let length = variable.cells.len();
        let owned = |cell: String| match variable.form {
            Form::Output { reversed: false } => format!("{length} * {iteration} + {cell}"),
            Form::Output { reversed: true } => format!("{length} * (n - 1 - {iteration}) + {cell}"),
            _ => cell,
        };
        match &place.cell {
            Cell::Fixed(cell) => owned(cell.to_string()),
            Cell::Computed(index) => owned(format!("{} % {length}u", self.expr(index))),
            Cell::Neighbour { distance, cell } => owned((distance * length + cell).to_string()),
            Cell::Strided { stride, offset } => format!("{stride} * {iteration} + {offset}"),
            Cell::OfLane { offset } => format!("programIndex + {offset}"),
            Cell::Run(start, offset) => format!("(int)({} % (uint)n) + {offset}", self.expr(start)),
            Cell::Element(element) => element.to_string(),
            Cell::Last => (self.program.array_length() - 1).to_string(),
        }
    }
}
