struct Later;
Later early;                          //~ error: incomplete type
uniform int negative[-1];             //~ error: cannot have -1 elements
uniform int two[2] = {1, 2, 3};       //~ error: takes at most 2 values
uniform int computed = two[0];        //~ error: must be a constant
inline uniform int variable;          //~ error: only a function can be `inline`
export void kernel(float x) {}        //~ error: in an exported function
task int worker();                    //~ error: must return `void`
int first(int x = 1);
int second(int x = first());          //~ error: cannot call a function
extern "C" void callback();
extern "C" void callback(uniform int); //~ error: cannot be overloaded
