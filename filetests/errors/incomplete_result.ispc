// A function's result must be complete where the function is called or defined.
struct Later;
Later make();
void use() { make(); }            //~ error: incomplete type
Later make() { }                  //~ error: incomplete type
void take(Later value);           //~ error: incomplete type
struct Later { int n; };
