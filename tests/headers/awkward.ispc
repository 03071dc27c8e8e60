// Every kind of type and name that has been hard to declare in C, C++ or Rust.

// Keywords of those languages, and the names that they would be changed to.
enum class { private, private_, SIZE_MAX, self, self_, match };
struct union { int this, this_, uint8_t, Self, type; class friend; };
export void register(uniform union *uniform auto, uniform int auto_, uniform int crate) {}
struct u8 { uint8 byte; };
enum Mode { SOFT };
export { u8, Mode };

// The name that a short vector's struct would have.
struct float3 { double x, y, z; };
struct Both { float3 own; float<3> built_in; };

// Structs that are used before they are defined, or never are.
struct Later;
struct Never;
struct Early { Later *later; Never *never; Early *next; };
struct Later { Early early[2]; };
struct Row { int cells[3]; };
struct Grid { uniform Row (*rows)[4]; uniform float (*open)[]; };

struct Empty {};
struct AroundEmpty { Empty first; int8 second; };
struct Open { int count; float values[]; };
struct Aligned { int8 byte; } __attribute__((aligned(64)));
struct Point { float x; int8 y; };
struct Sliced { int8 first; soa<4> Point points[2]; };
struct Cursors { int8 first; soa<4> Point *one, *varying each; };
struct Nested { struct { enum { INNER = -1 } kind; struct { float16 half; } deep[2]; } middle; };
struct Lanes { uniform int8 first; varying float x[2]; varying bool on; float *varying pointers; };

struct Halves { float16 a, b; };
struct Callbacks {
    uniform Row (*plain)(uniform Later *uniform, uniform int &, uniform float16, uniform Halves);
    uniform int (*(*returns_pointer)(uniform bool))(uniform int8);
    void (*table[2])();
    uniform float<4> (*short_vector)(uniform int<4>);
    varying float (*with_lanes)(varying float);
    void (*with_reference)(varying Point &);
    Point (*with_struct)(Point);
};

export void structs(uniform Both *uniform, uniform Early &, uniform Grid, uniform AroundEmpty, uniform Open *uniform,
                    uniform Aligned, uniform Sliced *uniform, uniform Nested[], uniform Lanes *uniform,
                    varying Point *uniform, const uniform Callbacks *uniform, uniform Cursors *uniform) {}
export void arrays(const uniform float matrix[][4], varying float lanes[], uniform int (&row)[3],
                   const uniform int8 *const uniform *uniform names) {}
export uniform float16 halves(uniform float16 half, uniform Halves pair) { return half + pair.b; }
export uniform float<3> vector() { return 1; }

export void only_declared(uniform int twice, uniform int twice, uniform struct { int x; } *uniform unnamed);
struct OnlyInC { int note; };
extern "C" void play(uniform OnlyInC *uniform note);
