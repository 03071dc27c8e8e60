//! Runs code one instruction at a time, with the processor's trap flag and a handler for its signal.

use std::cell::Cell;
use std::ops::Range;
use std::sync::LazyLock;

const TRAP_FLAG: i64 = 1 << 8;
/// Where `xsave` puts the first 16 bytes of the vector registers, and its record of which parts it has saved.
const FIRST_BYTES: usize = 160;
const SAVED_PARTS: usize = 512;

/// The further parts of what `xsave` saves, by their numbers.
#[derive(Clone, Copy)]
enum Part {
    /// The bytes 16 to 32 of the first 16 vector registers.
    Avx = 2,
    Masks = 5,
    /// Their bytes 32 to 64.
    UpperHalves = 6,
    /// The other 16 vector registers.
    UpperRegisters = 7,
}

/// The registers, by their numbers in DWARF.
#[derive(Clone, Copy)]
pub struct Registers {
    pub address: u64,
    pub general: [u64; 16],
    pub vectors: [[u8; 64]; 32],
    pub masks: [u64; 8],
}

impl Registers {
    pub fn stack_pointer(&self) -> u64 {
        self.general[7]
    }
}

struct Watcher<'w> {
    code: Range<u64>,
    on_step: &'w mut dyn FnMut(&Registers),
}

thread_local! {
    static WATCHER: Cell<*mut ()> = const { Cell::new(std::ptr::null_mut()) };
}

/// Calls `run`, and `on_step` before each instruction within `code`. That code must hold no lock.
pub fn run(code: Range<u64>, on_step: &mut dyn FnMut(&Registers), run: impl FnOnce()) {
    let mut watcher = Watcher { code, on_step };
    // SAFETY: the handler only uses the watcher, which outlives its entry in `WATCHER`.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (on_trap as *const () as usize, libc::SA_SIGINFO);
        assert_eq!(libc::sigaction(libc::SIGTRAP, &action, std::ptr::null_mut()), 0);
        WATCHER.set((&raw mut watcher).cast());
        libc::raise(libc::SIGTRAP);
    }
    run();
    WATCHER.set(std::ptr::null_mut());
}

extern "C" fn on_trap(_: i32, _: *mut libc::siginfo_t, context: *mut libc::ucontext_t) {
    // SAFETY: the system gives a valid context, and `run` keeps the watcher for as long as it is set.
    let (machine, watcher) = unsafe { (&mut (*context).uc_mcontext, WATCHER.get().cast::<Watcher>().as_mut()) };
    let flags = &mut machine.gregs[libc::REG_EFL as usize];
    *flags = if watcher.is_some() { *flags | TRAP_FLAG } else { *flags & !TRAP_FLAG };
    let address = machine.gregs[libc::REG_RIP as usize] as u64;
    if let Some(watcher) = watcher.filter(|watcher| watcher.code.contains(&address)) {
        (watcher.on_step)(&registers(machine, address));
    }
}

fn registers(machine: &libc::mcontext_t, address: u64) -> Registers {
    use libc::*;
    const IN_ORDER: [i32; 16] = [
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8, REG_R9, REG_R10, REG_R11,
        REG_R12, REG_R13, REG_R14, REG_R15,
    ];
    let general = IN_ORDER.map(|index| machine.gregs[index as usize] as u64);
    let mut registers = Registers { address, general, vectors: [[0; 64]; 32], masks: [0; 8] };
    let saved = machine.fpregs.cast::<u8>();
    // SAFETY: the system has saved the registers there, with each further part that it says it has.
    unsafe {
        let (first, others) = registers.vectors.split_at_mut(16);
        copy_vectors(Some(saved.add(FIRST_BYTES)), first, 0..16);
        copy_vectors(find_part(saved, Part::Avx), first, 16..32);
        copy_vectors(find_part(saved, Part::UpperHalves), first, 32..64);
        copy_vectors(find_part(saved, Part::UpperRegisters), others, 0..64);
        if let Some(masks) = find_part(saved, Part::Masks) {
            registers.masks = masks.cast::<[u64; 8]>().read_unaligned();
        }
    }
    registers
}

/// A part that has not been saved holds only zeros.
unsafe fn find_part(saved: *mut u8, part: Part) -> Option<*mut u8> {
    const XSAVE_LEAF: u32 = 0xd;
    static OFFSETS: LazyLock<[u32; 8]> =
        LazyLock::new(|| std::array::from_fn(|part| std::arch::x86_64::__cpuid_count(XSAVE_LEAF, part as u32).ebx));
    // SAFETY: the caller gives what `xsave` has written.
    unsafe {
        let is_saved = is_x86_feature_detected!("avx") && *saved.add(SAVED_PARTS) >> part as u8 & 1 != 0;
        is_saved.then(|| saved.add(OFFSETS[part as usize] as usize))
    }
}

/// Fills some bytes of each register from a part that has only those.
unsafe fn copy_vectors(part: Option<*mut u8>, vectors: &mut [[u8; 64]], bytes: Range<usize>) {
    let Some(part) = part else { return };
    for (number, vector) in vectors.iter_mut().enumerate() {
        // SAFETY: the caller gives a part that has these bytes of so many registers.
        unsafe { vector[bytes.clone()].as_mut_ptr().copy_from(part.add(number * bytes.len()), bytes.len()) };
    }
}
