//! Compiles a formula with the kernel builder, and plots it: `formula 'sin(x * y)'` writes `formula.png`.

#[path = "../shared/image.rs"]
mod image;
mod syntax;

use lanelift::kernel::{Builder, Program, Varying};
use lanelift::{Compiler, Error, Module};
use syntax::Formula;

/// The plot runs from minus this to plus this.
const RANGE: f32 = 6.0;

fn build<'k>(formula: &Formula, k: Builder<'k>, point: [Varying<'k, f32>; 2]) -> Varying<'k, f32> {
    match formula {
        Formula::Number(number) => k.constant(*number).to_varying(),
        Formula::X => point[0],
        Formula::Y => point[1],
        Formula::Call(name, argument) => {
            let a = build(argument, k, point);
            match *name {
                "abs" => a.abs(),
                "atan" => a.atan(),
                "cos" => a.cos(),
                "exp" => a.exp(),
                "log" => a.ln(),
                "sin" => a.sin(),
                "sqrt" => a.sqrt(),
                _ => a.tanh(),
            }
        }
        Formula::Binary(operator, operands) => {
            let [a, b] = operands.each_ref().map(|operand| build(operand, k, point));
            match operator {
                '+' => a + b,
                '-' => a - b,
                '*' => a * b,
                '/' => a / b,
                _ => a.powf(b),
            }
        }
    }
}

fn compile(formula: &Formula) -> Result<Module, Error> {
    let mut program = Program::new();
    program.kernel("plot", |k| {
        let (values, size) = (k.param::<*mut f32>("values"), k.param::<i32>("size"));
        let (row, step) = (k.uniform(0), 2.0 * RANGE / size.cast::<f32>());
        let each_row = || {
            k.foreach(0, size, |column| {
                let (x, y) = (column.cast::<f32>() * step - RANGE, RANGE - row.get().cast::<f32>() * step);
                values.store(row.get() * size + column, build(formula, k, [x, y.to_varying()]));
            });
            row.set(row.get() + 1);
        };
        k.while_loop(|| row.get().lt(size), each_row);
    });
    Compiler::new().jit(program)
}

fn plot(module: &Module, size: usize) -> Result<Vec<f32>, Error> {
    let mut values = vec![0.0; size * size];
    // SAFETY: the kernel writes `size * size` floats.
    unsafe { module.kernel::<fn(*mut f32, i32)>("plot")?.call(values.as_mut_ptr(), size as i32) };
    Ok(values)
}

/// Blue below zero, and red above.
fn color(value: f32) -> [u8; 3] {
    let t = value.tanh();
    [1.0 + t.min(0.0), 1.0 - 0.8 * t.abs(), 1.0 - t.max(0.0)].map(|c| (255.0 * c) as u8)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let text = std::env::args().nth(1).unwrap_or("sin(x^2 + y^2) - cos(x * y)".into());
    let (formula, size) = (syntax::parse(&text)?, 1024);
    let (module, compile_time) = image::timed(|| compile(&formula));
    let (values, run_time) = image::timed(|| plot(&module?, size));
    println!("{text}: compiled in {compile_time:.2?}, and computed at {size} x {size} points in {run_time:.2?}");
    image::save("formula.png", size, &values?.into_iter().flat_map(color).collect::<Vec<_>>())
}

#[test]
fn formula_agrees_with_scalar_rust() -> Result<(), Box<dyn std::error::Error>> {
    let formula =
        syntax::parse("-x^2 / 9 + sin(x * y) - 2 * exp(-abs(y)) * log(1 + sqrt(abs(x))) + tanh(atan(cos(y)))")?;
    let expected = |x: f32, y: f32| {
        -x * x / 9.0 + (x * y).sin() - 2.0 * (-y.abs()).exp() * x.abs().sqrt().ln_1p() + y.cos().atan().tanh()
    };
    for (index, value) in plot(&compile(&formula)?, 12)?.into_iter().enumerate() {
        let (x, y) = ((index % 12) as f32 - RANGE, RANGE - (index / 12) as f32);
        assert!((value - expected(x, y)).abs() < 1e-5, "{value} at ({x}, {y})");
    }
    Ok(())
}
