#!/usr/bin/env python3
"""Checks that lanelift chooses the overloads that ispc does, except where docs/language.md says otherwise.

usage: scripts/compare_overloads.py ISPC [LANELIFT] [--most N] [--only NAME] [--target TARGET]

Needs ispc 1.31 or later, from https://github.com/ispc/ispc/releases. It compares the two standard libraries'
signatures. Then it calls each library function, and seeded sets of user-defined overloads, with each mix of arguments:
variables of every type, uniform and varying, literals and constant expressions. Where a function has more than N mixes,
it takes a seeded sample. It fails if a difference is left that the rule does not explain.

Nothing is run. Each call initialises a struct that it cannot convert to, and the error names the type of its result.
To show which overload a call means, a set is declared again with a different struct as the result of each function.
"""

import argparse
import itertools
import math
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

INTEGERS = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
FLOATS = ["float16", "float", "double"]
NUMBERS = [f"{variability} {scalar}" for scalar in INTEGERS + FLOATS for variability in ("uniform", "varying")]
CALLS_IN_A_FILE = 400
REFUSED = "refused"


@dataclass(frozen=True)
class Argument:
    text: str
    type: str
    # The literal that stands for it, if it is a constant. A literal stands for itself.
    literal: str | None = None

    def is_literal(self) -> bool:
        return self.literal == self.text


def variable(type_: str) -> Argument:
    return Argument("_".join(re.findall(r"\w+", type_.replace("*", " to ").replace("&", " ref "))) + "_", type_)


LITERALS = [
    Argument(text, f"uniform {scalar}", text)
    for text, scalar in zip(
        ["true", "1", "1u", "1ll", "1ull", "1.f16", "1.f", "1.d"],
        ["bool", "int32", "uint32", "int64", "uint64", "float16", "float", "double"],
    )
]
CONSTANT_EXPRESSIONS = [
    Argument("-1", "uniform int32", "1"),
    Argument("-0.5f", "uniform float", "1.f"),
    Argument("COUNT", "uniform uint32", "1u"),
]
NUMBER_ARGUMENTS = [variable(number) for number in NUMBERS] + LITERALS + CONSTANT_EXPRESSIONS

# What the seeded sets have besides numbers. DECLARATIONS defines the names.
OTHER_TYPES = [
    *("uniform int32", "varying int32", "varying float", "uniform float", "varying double", "uniform bool"),
    *("const uniform int32", "const varying float", "varying float &", "const varying float &", "uniform int32 &"),
    *("const uniform int32 &", "uniform Side", "varying Side", "uniform Pair", "varying Pair", "const varying Pair &"),
    *("uniform float<3>", "varying float<3>", "varying double<3>", "void * uniform", "const void * uniform"),
    *("uniform int32 * uniform", "const uniform int32 * uniform", "uniform int32 * varying"),
    *("const uniform int32 * varying", "varying int32 * uniform"),
]
OTHER_ARGUMENTS = [
    *map(variable, OTHER_TYPES),
    *(Argument(text, "uniform int32", text) for text in ("0", "1")),
    Argument("1.f", "uniform float", "1.f"),
    Argument("NULL", "void * uniform", "NULL"),
    Argument("table", "uniform int32 * uniform"),
]
DECLARATIONS = (
    "struct Probe { int unused; }; struct Pair { int a, b; }; enum Side { LEFT }; "
    "const uniform uint32 COUNT = 3; uniform int32 table[4];"
)

Call = tuple[Argument, ...]


@dataclass(frozen=True)
class Signature:
    result: str
    params: tuple[str, ...]

    def __str__(self) -> str:
        return f"({', '.join(self.params)})"


# The function that each call means, or None if it is refused.
Choices = dict[Call, Signature | None]

# The specification lists these, and ispc's library does not have them.
ONLY_IN_SPECIFICATION = {
    "select": [
        Signature(f"uniform uint{bits}", ("uniform bool", f"uniform uint{bits}", f"uniform uint{bits}"))
        for bits in (8, 16, 32, 64)
    ]
}


@dataclass(frozen=True)
class Compiler:
    command: list[str]
    # Matches an error, and gives its line and its message.
    error: re.Pattern[str]
    # Finds the type in the message about a conversion to the struct `Probe`.
    converted: re.Pattern[str]

    def diagnose(self, source: str, *flags: str) -> str:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "calls.ispc").write_text(source)
            command = [*self.command, "--nowrap", *flags, "calls.ispc"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
        if done.returncode < 0 or "FATAL ERROR" in done.stderr:
            sys.exit(f"{self.command[0]} crashed:\n{done.stderr[-2000:]}")
        return done.stdout + done.stderr

    def errors(self, source: str) -> dict[int, str]:
        """The first error of each line."""
        found: dict[int, str] = {}
        for match in self.error.finditer(self.diagnose(source, "--woff", "--error-limit=100000")):
            found.setdefault(int(match["line"]), match["message"])
        return found

    def results(self, declarations: str, name: str, calls: list[Call]) -> list[str]:
        """The type of each call's result, or REFUSED."""
        results = []
        for batch in batches(calls):
            errors = self.errors(program(declarations, name, batch))
            if 1 in errors:
                sys.exit(f"{self.command[0]} refuses the declarations: {errors[1]}\n{declarations}")
            for line in range(2, len(batch) + 2):
                converted = self.converted.search(errors[line])
                results.append(plain_type(converted[1]) if converted else REFUSED)
        return results


def ispc_at(path: str, target: str) -> Compiler:
    return Compiler(
        [str(Path(path).resolve()), f"--target={target}"],
        re.compile(r"calls.ispc:(?P<line>\d+):\d+: Error: (?P<message>.*)"),
        re.compile(r'(?:onver\w+ (?:between )?from|struct types|convert) (?:type |pointer type )?"([^"]+)".*Probe'),
    )


def lanelift_at(path: str, target: str) -> Compiler:
    return Compiler(
        [str(Path(path).resolve()), f"--target={target}"],
        re.compile(r"^error: (?P<message>.*)\n *--> calls.ispc:(?P<line>\d+)", re.MULTILINE),
        re.compile(r"cannot convert `([^`]+)` to `varying Probe`"),
    )


def batches(calls: list[Call]) -> Iterable[list[Call]]:
    return (calls[start : start + CALLS_IN_A_FILE] for start in range(0, len(calls), CALLS_IN_A_FILE))


def spell(name: str, call: Call) -> str:
    return f"{name}({', '.join(argument.text for argument in call)})"


def program(declarations: str, name: str, calls: list[Call]) -> str:
    """All declarations are on the first line, and each call has a line of its own."""
    variables = {argument for call in calls for argument in call if argument.text.endswith("_")}
    params = ", ".join(sorted(f"{argument.type} {argument.text}" for argument in variables))
    head = f"{DECLARATIONS} {declarations} void calls({params}) {{"
    return "\n".join([head, *(f"{{ Probe probe = {spell(name, call)}; }}" for call in calls), "}\n"])


def plain_type(text: str) -> str:
    """One spelling for a type, with each variability written and no `const`."""
    text = re.sub(r"\b(const|struct)\b", "", text).replace("[]", "* uniform")
    text = re.sub(r"\b(u?int)\b", r"\g<1>32", text.replace("unsigned int", "uint"))
    base, *pointers = [" ".join(part.split()) for part in text.split("*")]
    if "void" in base:
        base = "void"
    elif not base.startswith(("uniform", "varying")):
        base = f"{'uniform' if pointers else 'varying'} {base}"
    # Only the outermost pointer is varying by default.
    defaults = ["uniform"] * (len(pointers) - 1) + ["varying"]
    return " * ".join([base, *(written or default for written, default in zip(pointers, defaults))])


def library_of(ispc: Compiler) -> dict[str, list[Signature]]:
    """The signatures of ispc's library, from the declarations that it puts before each file."""
    text = re.sub(r"//[^\n]*|/\*.*?\*/", "", ispc.diagnose("", "-E"), flags=re.S)
    text = re.sub(r"^#.*|__declspec\(.*?\)|\b(inline|unmasked|static)\b", "", text, flags=re.M)
    library: dict[str, list[Signature]] = {}
    for declaration in text.split(";"):
        match = re.fullmatch(r"([\w *]+?) ?\b([a-z]\w*)\(([^()]*)\)", " ".join(declaration.split()))
        if match and match[2] != "assume":
            params = [re.sub(r"\w+(\[\])?$", r"\1", param.strip()) for param in match[3].split(",") if param]
            signature = Signature(plain_type(match[1]), tuple(map(plain_type, params)))
            library.setdefault(match[2], []).append(signature)
    return library


def compare_signatures(lanelift: Compiler, name: str, signatures: list[Signature]) -> list[str]:
    """Each of ispc's signatures must be that of one of lanelift's functions, and lanelift must have no more."""
    lines = [f"{{ {each.result} (* uniform pointer)({', '.join(each.params)}) = {name}; }}" for each in signatures]
    lacking = lanelift.errors("\n".join(["void check() {", *lines, "}"]))
    faults = [f"lanelift lacks {name}: {signatures[line - 2]}" for line in lacking]

    listing = lanelift.diagnose(f"void check() {{ {name}(0, 0, 0, 0, 0, 0, 0); }}")
    count = listing.count("candidate:") + sum(map(int, re.findall(r"and (\d+) more", listing)))
    if count > len(signatures) - len(lacking):
        faults.append(f"lanelift has {count} functions named {name}, and ispc has {len(signatures)}")
    return faults


def calls_of(signatures: list[Signature], most: int) -> list[Call]:
    """Every mix of arguments, or a seeded sample. A pointer parameter gets each pointer that any overload has there."""
    calls: list[Call] = []
    for arity in sorted({len(signature.params) for signature in signatures}):
        choices = []
        for params in zip(*(each.params for each in signatures if len(each.params) == arity)):
            pointers = [variable(param) for param in sorted(set(params)) if "*" in param]
            choices.append(pointers + (NUMBER_ARGUMENTS if any("*" not in param for param in params) else []))
        if math.prod(map(len, choices)) <= most:
            calls += itertools.product(*choices)
        else:
            generator = random.Random(arity)
            calls += dict.fromkeys(tuple(map(generator.choice, choices)) for _ in range(most))
    return calls


def random_set(seed: int) -> list[Signature]:
    """A few overloads on numbers. In half of the sets, each function's parameters have one type."""
    generator = random.Random(seed)
    arity = generator.randint(1, 4)
    lists = []
    for _ in range(generator.randint(2, 6)):
        params = generator.choices(NUMBERS, k=arity) if seed % 2 else [generator.choice(NUMBERS)] * arity
        lists.append(tuple(params))
    return [Signature("void", params) for params in dict.fromkeys(lists)]


def random_mixed_set(seed: int) -> tuple[list[Signature], list[Call]]:
    """A few overloads on references, pointers, enums, structs and short vectors, with all calls."""
    generator = random.Random(seed)
    arity = generator.randint(1, 2)
    # lanelift takes `f(int)` and `f(const int)` for one function, as C does.
    distinct = {}
    for _ in range(6 * arity):
        params = tuple(generator.choices(OTHER_TYPES, k=arity))
        key = tuple(param if "&" in param or "*" in param else param.removeprefix("const ") for param in params)
        distinct[key] = Signature("void", params)
    return list(distinct.values()), list(itertools.product(OTHER_ARGUMENTS, repeat=arity))


def is_narrowed(argument: Argument, param: str) -> bool:
    """Whether a float becomes an integer, or a float or an integer becomes a smaller one."""
    scalars = [re.fullmatch(r"(?:const )?\w+ (\w+)(?:<3>| &)?", type_) for type_ in (argument.type, param)]
    if argument.is_literal() or not all(scalar and scalar[1] in INTEGERS + FLOATS + ["Side"] for scalar in scalars):
        return False
    source, target = (scalar[1].replace("Side", "uint32") for scalar in scalars if scalar)
    if source in FLOATS:
        return target in INTEGERS or FLOATS.index(target) < FLOATS.index(source)
    size_rank = {name: (position + 1) // 2 for position, name in enumerate(INTEGERS)}
    return target in INTEGERS and size_rank[target] < size_rank[source]


class Sweep:
    def __init__(self, ispc: Compiler, lanelift: Compiler) -> None:
        self.ispc = ispc
        self.lanelift = lanelift
        self.tally: Counter[str] = Counter()
        self.faults: list[str] = []

    def user_set(self, signatures: list[Signature], calls: list[Call]) -> tuple[Choices, Choices]:
        """Compares the calls of a set that the file declares. Gives lanelift's choices, and then ispc's."""
        declarations = " ".join(
            f"struct Tag{number} {{ int unused; }}; Tag{number} f({', '.join(signature.params)});"
            for number, signature in enumerate(signatures)
        )

        def choices(compiler: Compiler, some: list[Call]) -> list[Signature | None]:
            tags = compiler.results(declarations, "f", some)
            return [None if tag == REFUSED else signatures[int(tag.removeprefix("varying Tag"))] for tag in tags]

        ours = dict(zip(calls, choices(self.lanelift, calls)))
        theirs = dict(zip(calls, choices(self.ispc, calls)))
        different = [call for call in calls if ours[call] != theirs[call]]
        self.tally["user-defined: the same as in ispc"] += len(calls) - len(different)

        # ispc itself says what a call would mean if its constant expressions were literals.
        as_literals = [
            tuple(Argument(each.literal, each.type, each.literal) if each.literal else each for each in call)
            for call in different
        ]
        for call, with_literals in zip(different, choices(self.ispc, as_literals)):
            if ours[call] == with_literals and ours[call]:
                self.tally["user-defined: different, as a constant expression counts as a literal"] += 1
            elif ours[call] is None and with_literals is None:
                self.tally["user-defined: a tie, as in ispc if the constant expressions are literals"] += 1
            elif avoids_narrowing(call, ours[call], [theirs[call], with_literals], signatures):
                self.tally["user-defined: different, as no variable is narrowed to suit a constant"] += 1
            elif theirs[call] is None and ours[call] and needs_extension(call, ours[call]):
                self.tally["user-defined: refused by ispc, and accepted by one of lanelift's extensions"] += 1
            else:
                self.faults.append(f"{spell('f', call)}: lanelift takes {ours[call]}, and ispc {theirs[call]}")
        return ours, theirs

    def library_function(self, name: str, ours: Choices, theirs: Choices) -> None:
        """Each compiler must choose in its library as it did among user-defined functions of the same signatures."""
        calls = list(ours)
        our_results = self.lanelift.results("", name, calls)
        their_results = self.ispc.results("", name, calls)
        for call, our_result, their_result in zip(calls, our_results, their_results):
            if our_result != result_of(ours[call]):
                self.faults.append(f"{spell(name, call)} gives {our_result}, but should mean {ours[call]}")
            elif our_result == their_result:
                self.tally["library: the same as in ispc"] += 1
            elif their_result == result_of(theirs[call]):
                self.tally["library: different, as between user-defined functions"] += 1
            elif name in ONLY_IN_SPECIFICATION:
                self.tally["library: different, as ispc lacks a function of the specification"] += 1
            else:
                self.faults.append(f"{spell(name, call)} gives {our_result}, and {their_result} in ispc")


def result_of(choice: Signature | None) -> str:
    return choice.result if choice else REFUSED


def needs_extension(call: Call, choice: Signature) -> bool:
    """Whether an argument is an array, or converts in one of the ways that only lanelift allows."""
    for argument, param in zip(call, choice.params):
        is_converted_copy = "&" in param and bare(argument.type) != bare(param)
        drops_const = argument.type.startswith("const") and "*" in argument.type and param.startswith("void *")
        if argument.text == "table" or is_converted_copy or drops_const:
            return True
    return False


def bare(type_: str) -> str:
    return type_.removeprefix("const ").removesuffix(" &")


def avoids_narrowing(
    call: Call, ours: Signature | None, theirs: list[Signature | None], signatures: list[Signature]
) -> bool:
    """Whether lanelift differs from one of ispc's answers by not narrowing an argument beside a constant."""
    if not any(argument.literal for argument in call):
        return False

    def narrowed(signature: Signature) -> tuple[int, int]:
        """How many variables it narrows, and then how many constant expressions."""
        found = [argument for argument, param in zip(call, signature.params) if is_narrowed(argument, param)]
        return sum(each.literal is None for each in found), sum(each.literal is not None for each in found)

    if ours is None:
        # The functions that are left without ispc's choice can tie.
        return any(answer and narrowed(answer) > min(map(narrowed, signatures)) for answer in theirs)
    # Where ispc finds a tie, leaving out the functions that narrow can settle it.
    return any(narrowed(ours) < (narrowed(answer) if answer else max(map(narrowed, signatures))) for answer in theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ispc")
    parser.add_argument("lanelift", nargs="?", default="target/release/lanelift")
    parser.add_argument("--most", type=int, default=50_000, help="the most calls of a library function at one arity")
    parser.add_argument("--sets", type=int, default=100, help="how many seeded sets of user-defined overloads")
    parser.add_argument("--only", help="a regular expression for the names of the library functions")
    parser.add_argument("--target", default="avx2-i32x8", help="what both compile for")
    options = parser.parse_args()
    sweep = Sweep(ispc_at(options.ispc, options.target), lanelift_at(options.lanelift, options.target))

    # Many functions have the same signatures, and so can share one copy.
    groups: dict[frozenset[Signature], list[str]] = {}
    for name, signatures in library_of(sweep.ispc).items():
        if re.fullmatch(options.only or ".*", name):
            signatures += ONLY_IN_SPECIFICATION.get(name, [])
            sweep.faults += compare_signatures(sweep.lanelift, name, signatures)
            groups.setdefault(frozenset(signatures), []).append(name)
    for group, names in groups.items():
        signatures = sorted(group, key=lambda signature: signature.params)
        calls = calls_of(signatures, options.most if len(signatures) > 1 else CALLS_IN_A_FILE)
        print(f"{len(calls):7} calls of {', '.join(names)}", flush=True)
        ours, theirs = sweep.user_set(signatures, calls)
        for name in names:
            sweep.library_function(name, ours, theirs)
    for seed in range(options.sets):
        signatures = random_set(seed)
        sweep.user_set(signatures, calls_of(signatures, CALLS_IN_A_FILE))
        sweep.user_set(*random_mixed_set(seed))

    for fault in sweep.faults:
        print(fault)
    for outcome, count in sorted(sweep.tally.items()):
        print(f"{count:7} {outcome}")
    print(f"{len(sweep.faults):7} differences are not explained")
    sys.exit(1 if sweep.faults else 0)


if __name__ == "__main__":
    main()
