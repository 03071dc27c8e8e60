//! Calls a kernel that `build.rs` has compiled for four instruction sets. Nothing of lanelift is in the program.

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/particles.rs"));
}

use kernels::{Floor, Particle};

/// A power of two, so that every product with it is exact.
const STEP: f32 = 1.0 / 64.0;

fn column(count: u16) -> Vec<Particle> {
    (0..count).map(|index| Particle { height: f32::from(index) / 32.0, speed: 0.0, bounces: 0 }).collect()
}

fn fall(particles: &mut [Particle]) -> i32 {
    // SAFETY: the kernel touches that many particles.
    unsafe { kernels::fall(particles.as_mut_ptr(), particles.len() as i32, STEP, Floor::BOUNCY) }
}

fn main() {
    let mut particles = column(1000);
    for second in 1..=8 {
        let airborne = (0..64).fold(0, |_, _| fall(&mut particles));
        println!("after {second} s, {airborne} of {} particles are in the air", particles.len());
    }
}

#[test]
fn particles_agree_with_scalar_rust() {
    let (mut particles, mut expected) = (column(101), column(101));
    for _ in 0..100 {
        for p in &mut expected {
            p.speed -= 8.0 * STEP;
            p.height += p.speed * STEP;
            if p.height <= 0.0 {
                *p = Particle { height: 0.0, speed: -0.5 * p.speed, bounces: p.bounces + 1 };
            }
        }
        assert_eq!(fall(&mut particles) as usize, expected.iter().filter(|p| p.height > 0.0).count());
        assert_eq!(format!("{particles:?}"), format!("{expected:?}"));
    }
}
