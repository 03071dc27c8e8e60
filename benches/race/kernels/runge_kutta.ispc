// race: group=calls out=f32 n=1024 tolerance=1e-3
// Integrates a pendulum, with a state that is a struct and operators on it.
struct State { float angle, speed; };

static inline State operator+(State a, State b) { State sum = {a.angle + b.angle, a.speed + b.speed}; return sum; }
static inline State operator*(State a, float k) { State scaled = {a.angle * k, a.speed * k}; return scaled; }

static noinline State slope(State s, uniform float damping) {
    State change = {s.speed, s.angle * (s.angle * s.angle / 6 - 1) - damping * s.speed};
    return change;
}

export void run(const uniform float floats[], const uniform uint32 bits[], uniform float dst[], uniform int n) {
    foreach (i = 0 ... n) {
        State s = {floats[i], floats[n + i]};
        for (uniform int step = 0; step < 8; ++step) {
            State a = slope(s, 0.1f);
            State b = slope(s + a * 0.05f, 0.1f);
            State c = slope(s + b * 0.05f, 0.1f);
            State d = slope(s + c * 0.1f, 0.1f);
            s = s + (a + b * 2.0f + c * 2.0f + d) * (0.1f / 6);
        }
        dst[i] = 3 + s.angle;
    }
}
