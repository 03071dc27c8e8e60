// A float16 operation rounds once. `fmod` rounds its multiple first, as ispc's does.
// run: run(f32[0 0] => [2048 0.203125], 2048, 5)
export void run(uniform float out[], uniform float large, uniform float five) {
    out[0] = (uniform float16)large + 1.0f16;
    out[1] = fmod((uniform float16)five, 0.8f16);
}
