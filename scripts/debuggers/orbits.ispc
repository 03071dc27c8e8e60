// What scripts/debuggers.py stops in. It finds each line by the comment at its end.

enum Parity { EVEN, ODD };

struct Orbit {
    int peak;
    float total;
};

struct Settings {
    int most_steps;
    float weight;
};

uniform Settings settings = {100, 0.5};

static inline int follow(int number, int &steps) {
    Parity parity = (Parity)(number & 1);
    steps += 1;
    return parity == ODD ? 3 * number + 1 : number >> 1; // in the callee
}

// Each lane follows the Collatz sequence until it reaches 1, and so leaves the loop at its own time.
export void orbits(uniform float results[], uniform int count) {
    foreach (i = 0 ... count) {
        int value = i % 6 + 1;
        int steps = 0;
        Orbit orbit = {value, 0};
        float *result = &results[i];
        while (value != 1) {
            float share = settings.weight * value;
            orbit.total += share; // in the loop
            value = follow(value, steps);
            orbit.peak = max(orbit.peak, value);
        }
        *result = orbit.total + orbit.peak + steps + value; // after the loop
    }
}
