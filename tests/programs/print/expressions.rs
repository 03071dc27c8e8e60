//! Expressions as ISPC source. The text of each can stand as the operand of any operator.

use super::{Printer, SIZE_NAMES, joined};
use crate::number::{Operator, Ty};
use crate::program::{Argument, CrossLane, Expr, INDEX, Kind, Lvalue};

/// Each is printed if the program calls it.
pub(super) const HELPERS: [(&str, &str); 4] = [
    ("within", "template <typename T> inline T within(T x, T low, T high) { return x > low && x < high ? x : (T)1; }"),
    ("ordered", "#define ordered(T, x) ((x) < (T)0 || (x) > (T)0 ? (x) : (T)1)"),
    ("float_bits", "#define float_bits(T, x) ((x) != (x) ? 1u : intbits((T)(x)))"),
    ("both_halves", "#define both_halves(x) ((uint32)(x) ^ (uint32)((uint64)(x) >> 32))"),
];

pub(super) fn symbol(operator: Operator) -> &'static str {
    ["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "min", "max"][operator as usize]
}

fn constant(ty: Ty, bits: u64) -> String {
    let name = ty.name();
    match ty {
        Ty::Bool => (bits != 0).to_string(),
        _ if ty.is_float() && ty.float(bits).is_infinite() => {
            format!("({name}){:e}d", 1e300f64.copysign(ty.float(bits)))
        }
        _ if ty.is_float() => format!("({name}){:e}d", ty.float(bits)),
        _ if bits >> 31 == 0 => format!("({name}){bits}"),
        _ => format!("({name}){bits}ull"),
    }
}

impl Printer<'_> {
    pub(super) fn expr(&self, expr: &Expr) -> String {
        let ty = expr.ty;
        match &expr.kind {
            Kind::Constant(bits) => constant(ty, *bits),
            Kind::Read(place) => self.place(place),
            Kind::Cast(from) if from.ty.is_float() && ty.is_integer() => {
                let (low, high) = ty.float_range();
                let [low, high] = [low, high].map(|bound| constant(from.ty, from.ty.of_float(bound)));
                format!("({})within({}, {low}, {high})", ty.name(), self.expr(from))
            }
            Kind::Cast(from) => format!("({}){}", ty.name(), self.expr(from)),
            Kind::Promoted(from) => self.expr(from),
            Kind::Hash(place) => self.hash(place),
            Kind::Invert(operand) if ty == Ty::Bool => format!("(!{})", self.expr(operand)),
            Kind::Invert(operand) if ty.is_float() => format!("(-{})", self.expr(operand)),
            Kind::Invert(operand) => format!("(~{})", self.expr(operand)),
            Kind::Binary(operator, operands) => self.binary(*operator, ty, operands),
            Kind::Compare(comparison, operands) => {
                format!("({} {comparison} {})", self.expr(&operands[0]), self.expr(&operands[1]))
            }
            Kind::Select(operands) => {
                let [condition, then, otherwise] = operands.each_ref().map(|operand| self.expr(operand));
                format!("({condition} ? {then} : {otherwise})")
            }
            Kind::Call(function, args) => self.call(*function, args),
            Kind::WithLiterals { function, variable, position, literals } => {
                let mut args: Vec<String> = literals.iter().map(|literal| literal.text.clone()).collect();
                let place = self.place(variable);
                args.insert(*position, if ty.is_float() { format!("ordered({}, {place})", ty.name()) } else { place });
                format!("{function}({})", args.join(", "))
            }
            Kind::CrossLane(operation, operands) => self.cross_lane(*operation, operands),
        }
    }

    pub(super) fn varying(&self, expr: &Expr) -> String {
        format!("(varying {}){}", expr.ty.name(), self.expr(expr))
    }

    pub(super) fn argument(&self, argument: &Argument) -> String {
        match argument {
            Argument::Value(value) => self.expr(value),
            Argument::Reference(place) => self.place(place),
            Argument::Whole(id) => format!("v{id}"),
        }
    }

    pub(super) fn call(&self, function: usize, args: &[Argument]) -> String {
        let mut args = joined(args, ", ", |argument| self.argument(argument));
        if self.program.functions[function].takes_arrays {
            args += &format!(", v{INDEX}, {SIZE_NAMES}");
        }
        format!("f{function}({args})")
    }

    fn hash(&self, place: &Lvalue) -> String {
        let value = self.place(place);
        match self.program.type_of(place) {
            Ty::Float16 | Ty::Float => format!("float_bits(float, {value})"),
            Ty::Double => format!("both_halves(float_bits(double, {value}))"),
            Ty::Int64 | Ty::Uint64 => format!("both_halves({value})"),
            _ => format!("(uint32){value}"),
        }
    }

    fn binary(&self, operator: Operator, ty: Ty, operands: &[Expr; 2]) -> String {
        let (symbol, name) = (symbol(operator), ty.name());
        let [a, b] = operands.each_ref().map(|operand| self.expr(operand));
        match operator {
            Operator::Min | Operator::Max => format!("{symbol}({a}, {b})"),
            Operator::And | Operator::Or if ty == Ty::Bool => format!("({a} {symbol}{symbol} {b})"),
            Operator::Add | Operator::Sub | Operator::Mul | Operator::Shl if ty.is_signed() && !self.program.wraps => {
                format!("({name})((u{name}){a} {symbol} (u{name}){b})")
            }
            _ => format!("({a} {symbol} {b})"),
        }
    }

    fn cross_lane(&self, operation: CrossLane, operands: &[Expr]) -> String {
        let of_first = |function: &str| format!("{function}({})", self.varying(&operands[0]));
        let at_lane = |function: &str, limit: &str| {
            format!("{function}({}, {} {limit})", self.varying(&operands[0]), self.expr(&operands[1]))
        };
        let in_gang = "& (programCount - 1)";
        match operation {
            CrossLane::ProgramIndex => "(int)programIndex".into(),
            CrossLane::ProgramCount => "(int)programCount".into(),
            CrossLane::LaneMask => "(uint64)lanemask()".into(),
            CrossLane::Any => of_first("any"),
            CrossLane::All => of_first("all"),
            CrossLane::None => of_first("none"),
            CrossLane::PopCount => of_first("popcnt"),
            CrossLane::PackMask => of_first("(uint64)packmask"),
            CrossLane::ReduceAdd => of_first("reduce_add"),
            CrossLane::ReduceMin => of_first("reduce_min"),
            CrossLane::ReduceMax => of_first("reduce_max"),
            CrossLane::ReduceEqual => of_first("reduce_equal"),
            CrossLane::ScanAdd => of_first("exclusive_scan_add"),
            CrossLane::ScanAnd => of_first("exclusive_scan_and"),
            CrossLane::ScanOr => of_first("exclusive_scan_or"),
            CrossLane::ExtractOwn => {
                format!("extract({}, (int){})", self.varying(&operands[0]), self.expr(&operands[1]))
            }
            CrossLane::Extract => at_lane("extract", in_gang),
            CrossLane::Broadcast => at_lane("broadcast", in_gang),
            CrossLane::Rotate => at_lane("rotate", "% 256"),
            CrossLane::Shift => at_lane("shift", "% programCount"),
            CrossLane::Insert => {
                let (old, lane, new) = (self.varying(&operands[0]), self.expr(&operands[1]), self.expr(&operands[2]));
                format!("insert({old}, {lane} {in_gang}, {new})")
            }
            CrossLane::Shuffle => {
                format!("shuffle({}, {} {in_gang})", self.varying(&operands[0]), self.varying(&operands[1]))
            }
            CrossLane::ShuffleTwo => {
                let [a, b, lane] = [0, 1, 2].map(|position| self.varying(&operands[position]));
                format!("shuffle({a}, {b}, {lane} & (2 * programCount - 1))")
            }
        }
    }
}
