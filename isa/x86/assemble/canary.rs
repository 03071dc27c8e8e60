//! Stack canaries: a secret word above a function's variables, which must be unchanged when it returns.

use super::Assembler;
use crate::isa::Canaries;
use crate::isa::x86::encode::Reach;
use crate::isa::x86::inst::{Address, Anchor, Condition, Inst};
use crate::isa::x86::opcodes::Opcode::*;
use crate::isa::x86::registers::{R11, RCX, physical};
use crate::isa::x86::transfer::store;

/// Where the C library keeps the secret, among a thread's own data, on the systems that have no variable for it.
const THREAD_SECRET: i32 = 0x28;
/// The prefix that makes an address count from a thread's own data.
const FS: u8 = 0x64;
/// `int 0x29`, with which a Windows process ends at once.
const FAST_FAIL: [u8; 2] = [0xcd, 0x29];
/// The reason to give for that, in `rcx`.
const STACK_COOKIE_CHECK_FAILURE: u64 = 2;

impl Assembler<'_> {
    /// Loads the secret into `r11`, which holds no argument and no result.
    fn load_secret(&mut self, canaries: Canaries) {
        let load = Inst::new(Mov, 8).dst(physical(R11));
        if let Some(secret) = canaries.secret {
            self.put(load.at(Address::at(Anchor::GotEntry(secret), 0)));
            self.put(load.at(Address::based(physical(R11), 0)));
        } else {
            self.code.bytes.push(FS);
            self.put(load.at(Address::at(Anchor::Absolute, THREAD_SECRET)));
        }
    }

    pub(super) fn set_canary(&mut self) {
        let Some(canaries) = self.frame.canaries else { return };
        self.load_secret(canaries);
        self.put(store(physical(R11), 8).at(self.frame.canary_address()));
    }

    pub(super) fn check_canary(&mut self) {
        let Some(canaries) = self.frame.canaries else { return };
        self.load_secret(canaries);
        self.put(Inst::new(Xor, 8).dst(physical(R11)).a(physical(R11)).at(self.frame.canary_address()));
        let is_intact = self.code.skip_if(Condition::EQUAL, Reach::Short);
        match canaries.failure {
            Some(failure) => self.code.call(failure),
            None => {
                self.code.move_immediate(RCX, STACK_COOKIE_CHECK_FAILURE);
                self.code.bytes.extend_from_slice(&FAST_FAIL);
            }
        }
        self.code.land(is_intact);
    }
}
