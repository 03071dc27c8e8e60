// A macro's result is read again with what follows it, but never gives way to itself.
// preprocessed:
// check: self + 1;
// nextln: ping;
// nextln: 3 * 3;
// nextln: twice;
// nextln: (2 * (2 * 5));
// nextln: 4 * later;
// nextln: (2 * 7) after
#define self self + 1
#define ping pong
#define pong ping
#define square(x) x * x
#define alias square
#define twice(x) (2 * x)
#define once(x) x * later
#define EMPTY
self;
ping;
alias(3);
twice;
twice(twice(5));
once(4);
twice
  (EMPTY 7) after
