//! Kernels that are built, not written.

use crate::{Result, assert_error};
use lanelift::kernel::{Builder, Program, Type, Uniform, Varying};
use lanelift::{Compiler, Module, Target, Trap};
use std::sync::{Arc, Mutex};

/// The steps of the Collatz sequence, up to a limit, for the odd inputs; and their sum.
fn collatz(k: Builder) {
    let (src, dst) = (k.param::<*const u32>("src"), k.param::<*mut u8>("dst"));
    let (n, limit, total) = (k.param::<i32>("n"), k.param::<u8>("limit"), k.varying(0i64));
    k.foreach(0, n, |i| {
        let (x, steps) = (k.varying(src.load(i)), k.varying(0u8));
        k.if_then((x.get() & 1).eq(0), || k.continue_loop());
        let step = || {
            k.if_then(steps.get().ge(limit), || k.break_loop());
            k.if_else((x.get() % 2).eq(0), || x.set(x.get() >> 1), || x.set(3 * x.get() + 1));
            steps.set(steps.get() + 1);
        };
        k.while_loop(|| x.get().ne(1), step);
        dst.store(i, steps.get());
        total.set(total.get() + steps.get().cast::<i64>());
    });
    k.returns(total.get().reduce_add());
}

#[test]
fn control_flow_diverges_as_in_ispc() -> Result {
    let mut program = Program::new();
    program.kernel("collatz", collatz).kernel("pick", |k| {
        let (first, x) = (k.param::<bool>("first"), k.param::<i8>("x"));
        k.returns((!first).select(-x, x.max(5)));
    });
    let src: Vec<u32> = (1..=37).collect();
    let sequence = |x: u32| std::iter::successors(Some(x), |x| Some(if x % 2 == 0 { x / 2 } else { 3 * x + 1 }));
    let expected: Vec<u8> =
        src.iter().map(|&x| (x % 2) as u8 * sequence(x).take_while(|&x| x != 1).count().min(20) as u8).collect();
    for target in [crate::baseline("i32x4"), crate::baseline("i32x8"), Target::host()] {
        let module = Compiler::new().verify(true).target(target).jit(&program)?;
        let (kernel, pick) = (
            module.kernel::<fn(*const u32, *mut u8, i32, u8) -> i64>("collatz")?,
            module.kernel::<fn(bool, i8) -> i8>("pick")?,
        );
        let mut dst = vec![0; 37];
        // SAFETY: both buffers have 37 elements.
        unsafe {
            assert_eq!(
                kernel.call(src.as_ptr(), dst.as_mut_ptr(), 37, 20),
                expected.iter().map(|&steps| i64::from(steps)).sum::<i64>()
            );
            assert_eq!([pick.call(false, 3), pick.call(true, -3)], [-3, 5]);
        }
        assert_eq!(dst, expected);
    }
    let objects =
        Compiler::new().targets(["sse2", "avx512skx"].map(|name| name.parse::<Target>().unwrap())).compile(&program)?;
    assert!(
        objects.files()[0]
            .header()
            .contains("int64_t collatz(const uint32_t *src, uint8_t *dst, int32_t n, uint8_t limit)")
    );
    Ok(())
}

#[test]
fn misuse_is_an_error() {
    let compiled = |build: fn(Builder)| Compiler::new().jit(&*Program::new().kernel("f", build));
    assert_error(compiled(|k| k.break_loop()), &["`f`", "`break_loop`", "builder.rs"]);
    assert_error(compiled(|k| k.while_loop(|| true, || k.foreach(0, 8, |_| k.break_loop()))), &["`break_loop`"]);
    assert_error(compiled(|k| k.continue_loop()), &["outside any loop"]);
    let restarting = |k: Builder| {
        let condition = || {
            k.continue_loop();
            true
        };
        k.while_loop(condition, || ());
    };
    assert_error(compiled(restarting), &["condition"]);
    assert_error(compiled(|k| k.foreach(0, 8, |_| k.foreach(0, 8, |_| ()))), &["inside another"]);
    assert_error(compiled(|k| k.if_then(true, || k.returns(1))), &["`returns`"]);
    assert_error(compiled(|k| _ = [k.param::<i32>("n"), k.param::<i32>("n")]), &["one name"]);
    let escaping = |k: Builder| {
        let mut kept = None;
        k.if_then(k.param::<bool>("c"), || kept = Some(k.lane_count() + 1));
        k.returns(kept.unwrap());
    };
    assert_error(compiled(escaping), &["after the branch"]);
    assert_error(compiled(|k| k.returns(k.lane_index())), &["must be uniform"]);
    assert_error(compiled(|k| k.foreach(0, 8, |_| k.returns_nothing())), &["inside a `foreach`"]);
    assert_error(compiled(|k| k.if_else(true, || k.returns(1), || k.returns(1.0))), &["another type"]);
    assert_error(compiled(|k| _ = k.varying_param::<f32>("x")), &["only a function"]);
    assert_error(compiled(|k| _ = k.constant(1).bitcast::<f64>()), &["one size"]);
    assert_error(compiled(|k| _ = k.uniform_array::<f64>(usize::MAX)), &["4 MiB"]);
    assert_error(compiled(|k| _ = k.param::<*const i32>("p").field(|_| &5)), &["part of its argument"]);
    assert_error(compiled(|k| _ = (k.global::<i32>("g"), k.global::<f32>("g"))), &["`g`", "another type"]);
    assert_error(compiled(|k| k.call("g", ())), &["no function `g`", "builder.rs"]);
    assert_error(compiled(|k| k.call_library("sine", (1.0,))), &["sine"]);
    assert_error(compiled(|k| _ = k.call_library::<Uniform<i32>>("sqrt", (1f32,))), &["gives a uniform F32"]);
    assert_error(compiled(|k| _ = k.dyn_param("x", Type::F32) + 1), &["I32 where F32"]);
    assert_error(compiled(|k| _ = !k.dyn_param("x", Type::F32)), &["`!` does not apply to F32"]);
    assert_error(compiled(|k| k.dyn_pointer("p", Type::I32).store(0, 0)), &["dyn_mut_pointer"]);
    assert_error(compiled(|k| k.dyn_mut_pointer("p", Type::I32).store(0, k.lane_index())), &["a varying value"]);
}

/// A program for a narrow gang and for this machine's.
fn modules(compiler: Compiler, program: &Program) -> Result<Vec<Module>> {
    let compiler = compiler.verify(true);
    let narrow = Target::all().filter(Target::is_supported).min_by_key(Target::lanes).ok_or("no target")?;
    Ok(vec![compiler.clone().target(narrow).jit(program)?, compiler.jit(program)?])
}

#[test]
fn packed_stores_filter_and_packed_loads_undo_that() -> Result {
    let mut program = Program::new();
    program.kernel("filter", |k| {
        let (src, dst, length) = (k.param::<*const i16>("src"), k.param::<*mut i16>("dst"), k.uniform(0usize));
        k.foreach_range(0, k.param::<usize>("n"), |i| {
            let x = src.load(i);
            k.if_then((x % 3).eq(0), || dst.push_packed(length, x));
        });
        k.returns(length.get());
    });
    program.kernel("spread", |k| {
        let (src, dst, next) = (k.param::<*const i16>("src"), k.param::<*mut i16>("dst"), k.uniform(0));
        let take = |i| {
            let (x, count) = src.load_packed(next.get());
            dst.store(i, x);
            next.set(next.get() + count);
        };
        k.foreach_range(0, k.param::<i64>("n"), |i| k.if_then((i % 3).eq(0), || take(i)));
    });
    let src: Vec<i16> = (0..38).collect();
    for module in modules(Compiler::new(), &program)? {
        let (mut packed, mut spread) = ([-1; 13], [0; 38]);
        let filter = module.kernel::<fn(*const i16, *mut i16, usize) -> usize>("filter")?;
        assert_eq!(unsafe { filter.call(src.as_ptr(), packed.as_mut_ptr(), 38) }, 13);
        assert_eq!(packed, std::array::from_fn(|i| 3 * i as i16));
        let undo = module.kernel::<fn(*const i16, *mut i16, i64)>("spread")?;
        unsafe { undo.call(packed.as_ptr(), spread.as_mut_ptr(), 38) };
        assert_eq!(spread, std::array::from_fn(|i| if i % 3 == 0 { i as i16 } else { 0 }));
    }
    Ok(())
}

#[test]
fn values_move_between_lanes() -> Result {
    type Case = (for<'k> fn(Builder<'k>, Varying<'k, i32>) -> Varying<'k, i32>, fn(i32, i32) -> i32);
    // Each lane starts with its number, and the expected value is from that and the gang's width.
    let cases: [Case; 14] = [
        (|_, x| x.rotate(1), |lane, width| (lane + 1) % width),
        (|_, x| (x + 1).shift(-2), |lane, _| (lane - 1).max(0)),
        (|_, x| x.broadcast(2) + x.extract(3), |_, _| 5),
        (|_, x| x.insert(1, 50), |lane, _| if lane == 1 { 50 } else { lane }),
        (|_, x| x.shuffle(x ^ 1), |lane, _| lane ^ 1),
        (|k, x| x.shuffle_with(x + k.lane_count(), 2 * x), |lane, _| 2 * lane),
        (|_, x| x.exclusive_scan_add(), |lane, _| (0..lane).sum()),
        (|_, x| x.exclusive_scan_or(), |lane, _| (0..lane).fold(0, |all, x| all | x)),
        (|_, x| x.lt(3).to_bits().cast::<i32>() + x.lt(3).count() + x, |lane, _| 10 + lane),
        (|k, x| k.mask_from_bits(0b1010).select(x, -1), |lane, _| if lane == 1 || lane == 3 { lane } else { -1 }),
        (|k, x| k.lane_mask().count_ones().cast::<i32>() + x, |lane, width| width + lane),
        (
            |_, x| x.leading_zeros() + x.trailing_zeros(),
            |lane, _| (lane.leading_zeros() + lane.trailing_zeros()) as i32,
        ),
        (|_, x| x.swap_bytes().rotate_right(x), |lane, _| lane.swap_bytes().rotate_right(lane as u32)),
        (|_, x| x.cast::<f32>().copysign(-1.0).to_bits().bitcast(), |lane, _| (-(lane as f32)).to_bits() as i32),
    ];
    let mut program = Program::new();
    program.kernel("all", |k| {
        let rows = k.param::<*mut [i32; 64]>("rows");
        for (row, (build, _)) in cases.iter().enumerate() {
            rows.add(row).cast::<i32>().store(k.lane_index(), build(k, k.lane_index()));
        }
    });
    for module in modules(Compiler::new(), &program)? {
        let (mut rows, width) = ([[0; 64]; 14], module.target().lanes() as i32);
        unsafe { module.kernel::<fn(*mut [i32; 64])>("all")?.call(rows.as_mut_ptr()) };
        for (number, (row, (_, expected))) in rows.iter().zip(cases).enumerate() {
            let expected: Vec<i32> = (0..width).map(|lane| expected(lane, width)).collect();
            assert_eq!(row[..width as usize], expected, "case {number}");
        }
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Particle {
    is_alive: bool,
    position: [f32; 2],
    masses: *const f64,
}
lanelift::fields!(Particle { is_alive, position, masses });

#[test]
fn pointers_reach_fields_tables_arrays_and_variables() -> Result {
    let mut program = Program::new();
    program.kernel("step", |k| {
        let (particles, table) = (k.param::<*mut Particle>("particles"), k.table(&[10f32, 20.0, 30.0]));
        k.foreach(0, k.param::<i32>("n"), |i| {
            let (particle, multiples) = (particles.add(i), k.varying_array::<f32>(3));
            let mass = particle.field(|p| &p.masses).read_pointer().load(i % 2).cast::<f32>();
            k.for_loop(0, 3, |j| multiples.store(j, mass * table.load(j)));
            k.if_then(particle.field(|p| &p.is_alive).read(), || {
                particle.field(|p| &p.position[1]).write(multiples.load(i % 3));
                k.call_library::<()>("atomic_add_global", (k.global::<i64>("sum"), particle.offset_from(particles)));
            });
        });
    });
    let masses = [1.0, 0.5];
    for module in modules(Compiler::new(), &program)? {
        let mut particles: [Particle; 11] =
            std::array::from_fn(|i| Particle { is_alive: i != 4, position: [7.0; 2], masses: masses.as_ptr() });
        unsafe { module.kernel::<fn(*mut Particle, i32)>("step")?.call(particles.as_mut_ptr(), 11) };
        let heights = [10.0, 10.0, 30.0, 5.0, 7.0, 15.0, 10.0, 10.0, 30.0, 5.0, 20.0];
        assert_eq!(particles.map(|particle| particle.position), heights.map(|height| [7.0, height]));
        assert_eq!(module.global::<i64>("sum")?, 51);
    }
    let header = Compiler::new().compile(&program)?.files()[0].header();
    assert!(header.contains("float position[2];") && header.contains("struct Particle *particles"), "{header}");
    Ok(())
}

#[test]
fn functions_recurse_and_return_early_in_each_lane() -> Result {
    let mut program = Program::new();
    program.kernel("divisors", |k| {
        let (data, other) = (k.param::<*mut u32>("data"), k.param::<u32>("other"));
        k.if_then(other.eq(0), || k.returns(false));
        k.foreach(0, 10, |i| {
            let divisor: Varying<u32> = k.call("gcd", (data.load(i), other));
            data.store(i, divisor + k.call::<Varying<u32>>("bonus", (i,)));
        });
        k.returns(true);
    });
    program.function("gcd", |k| {
        let (a, b) = (k.varying_param::<u32>("a"), k.varying_param::<u32>("b"));
        k.if_then(b.eq(0), || k.returns(a));
        k.returns(k.call::<Varying<u32>>("gcd", (b, a % b)));
    });
    program
        .function("bonus", |k| k.if_else(k.varying_param::<i32>("i").eq(2), || k.returns(100u32), || k.returns(0u32)));
    for module in modules(Compiler::new(), &program)? {
        let (kernel, mut data) =
            (module.kernel::<fn(*mut u32, u32) -> bool>("divisors")?, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
        assert_eq!(unsafe { [kernel.call(data.as_mut_ptr(), 0), kernel.call(data.as_mut_ptr(), 12)] }, [false, true]);
        assert_eq!(data, [12, 1, 102, 3, 4, 1, 6, 1, 4, 3]);
    }
    Ok(())
}

#[test]
fn a_host_function_is_called_for_each_lane_or_value() -> Result {
    let mut program = Program::new();
    program.kernel("visit", |k| {
        let zero = k.constant(0u8);
        k.foreach_grid([zero..k.constant(2), zero..k.constant(3)], |[y, x]| {
            let is_odd: Varying<bool> = k.call_host("note", (10 * y + x,));
            k.if_then(is_odd, || k.foreach_unique(y, |y| _ = k.call_host::<Uniform<bool>>("note", (y + 100,))));
        });
    });
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let note = move |number: u8| {
        log.lock().unwrap().push(number);
        number % 2 == 1
    };
    for module in modules(Compiler::new().host_function("note", note), &program)? {
        unsafe { module.kernel::<fn()>("visit")?.call() };
        assert_eq!(std::mem::take(&mut *seen.lock().unwrap()), [0, 1, 2, 100, 10, 11, 12, 101]);
    }
    assert_error(Compiler::new().host_function("note", |_: f32| true).jit(&program), &["`note`", "builder.rs"]);
    Ok(())
}

#[test]
fn types_can_be_chosen_at_run_time() -> Result {
    let sum_of_small = |ty: Type| {
        let mut program = Program::new();
        program.kernel("sum", |k| {
            let (src, limit) = (k.dyn_pointer("src", ty), k.dyn_param("limit", ty));
            let total = k.dyn_variable(k.dyn_constant(Type::F64, 0).to_varying());
            k.foreach(0, 5, |i| {
                let x = src.load(i);
                k.if_then(x.lt(limit).as_varying::<bool>(), || total.set(total.get() + (x * x).cast(Type::F64)));
            });
            k.returns_dyn(total.get().reduce_add());
        });
        Compiler::new().verify(true).jit(program)
    };
    let (bytes, floats) = (sum_of_small(Type::U8)?, sum_of_small(Type::of::<f32>())?);
    let of_bytes = unsafe { bytes.dynamic_kernel("sum")?.call(&[[1u8, 200, 3, 9, 2].as_slice().into(), 4.into()]) }?;
    let of_floats = unsafe { floats.dynamic_kernel("sum")?.call(&[[0.5f32; 5].as_slice().into(), 4.into()]) }?;
    assert_eq!([of_bytes, of_floats].map(|sum| sum?.as_float()), [Some(14.0), Some(1.25)]);
    Ok(())
}

#[test]
fn warnings_and_failures_have_the_callers_line() -> Result {
    let mut program = Program::new();
    let first_line = line!();
    program.kernel("look_up", |k| {
        let (data, n) = (k.param::<*mut i32>("data"), k.param::<i32>("n"));
        k.assert(n.lt(100), "too long");
        k.foreach(0, n, |i| data.store(i, data.load(data.load(i))));
    });
    let module = Compiler::new().remarks(true).jit(&program)?;
    let place = module.report().warnings().first().and_then(|warning| warning.location()).ok_or("no warning")?;
    assert_eq!((place.file.as_str(), place.line), (file!(), first_line + 4));

    let error =
        unsafe { module.kernel::<fn(*mut i32, i32)>("look_up")?.try_call(std::ptr::null_mut(), 100) }.unwrap_err();
    assert!(error.to_string().contains("too long"));
    assert_eq!(crate::failures::trap_and_line::<()>(Err(error)), (Trap::Assertion, first_line + 3));
    Ok(())
}
