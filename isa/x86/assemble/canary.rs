//! Stack canaries: a secret word above a function's variables, which must be unchanged when it returns.

use super::{Assembler, physical};
use crate::isa::Canaries;
use crate::isa::x86::convention::{R11, RCX};
use crate::isa::x86::encode::{self, Opcode::*, Reach};
use crate::isa::x86::inst::{Address, Anchor, Condition, Inst};
use crate::isa::x86::transfer::store;

/// Where the C library keeps the secret, among a thread's own data, on the systems that have no variable for it.
const THREAD_SECRET: i32 = 0x28;
/// The prefix that makes an address count from those data.
const FS: u8 = 0x64;
/// `int 0x29`, with which a Windows process ends at once, and the reason to give for it.
const FAST_FAIL: [u8; 2] = [0xcd, 0x29];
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
        let Some((canaries, place)) = self.frame.canary() else { return };
        self.load_secret(canaries);
        self.put(store(physical(R11), 8).at(place));
    }

    pub(super) fn check_canary(&mut self) {
        let Some((canaries, place)) = self.frame.canary() else { return };
        self.load_secret(canaries);
        self.put(Inst::new(Xor, 8).dst(physical(R11)).a(physical(R11)).at(place));
        encode::jump(&mut self.code.bytes, Some(Condition::EQUAL), 0, Reach::Short);
        let start = self.code.bytes.len();
        match canaries.failure {
            Some(failure) => self.call_symbol(failure),
            None => {
                encode::move_immediate(&mut self.code.bytes, physical(RCX), STACK_COOKIE_CHECK_FAILURE);
                self.code.bytes.extend_from_slice(&FAST_FAIL);
            }
        }
        self.code.bytes[start - 1] = (self.code.bytes.len() - start) as u8;
    }
}
