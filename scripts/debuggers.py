#!/usr/bin/env python3
"""Drives gdb and lldb through a divergent loop, and checks the frames, values and masks that they print.

usage: scripts/debuggers.py [--lanelift PATH] [--target TARGET]...

It stops in scripts/debuggers/orbits.ispc: in an object and in the JIT, each at -O0 and at -O2. At -O0 every variable
must be there. At -O2 a variable may be optimised out, but must not be wrong. Then `llvm-dwarfdump --verify` reads
objects of each format and each version of DWARF.

On Debian: apt install gdb llvm lldb. For a `neon` target on x86, also gdb-multiarch, qemu-user and
gcc-aarch64-linux-gnu. LLVM's tools must be on the path under their plain names, as they are in /usr/lib/llvm-*/bin.
Without lldb or qemu, their parts are skipped.
"""

import argparse
import itertools
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SOURCE = ROOT / "scripts/debuggers/orbits.ispc"
HOST = ROOT / "scripts/debuggers/main.c"
SECONDS = 120
STOP = "=== stop"
PLACES = ("in the loop", "in the callee", "after the loop")

# The numbers of a variable in the order in which they are printed. `None` stands for one that is not known.
Numbers = list[float | None]


@dataclass
class Stop:
    place: str
    functions: list[str]
    variables: dict[str, Numbers]


class Failure(Exception):
    pass


def line_of(place: str) -> int:
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1) if line.endswith(place))


def mask(lanes: list[bool]) -> Numbers:
    return [-1 if is_on else 0 for is_on in lanes]


def where(lanes: list[bool], numbers: Numbers) -> Numbers:
    return [number if is_on else None for is_on, number in zip(itertools.cycle(lanes), numbers)]


def expected_stops(width: int, count: int) -> Iterator[Stop]:
    """Runs the kernel by the language's rules. A variable counts in the lanes that were on at its declaration."""
    for first in range(0, count, width):
        index = list(range(first, first + width))
        inside = [i < count for i in index]
        value = [i % 6 + 1 for i in index]
        steps, peak, total = [0] * width, value.copy(), [0.0] * width

        def in_foreach() -> dict[str, Numbers]:
            varying = {"i": index, "value": value, "steps": steps, "orbit": peak + total}
            uniform = {"count": [count], "settings": [100, 0.5]}
            return {name: where(inside, numbers) for name, numbers in varying.items()} | uniform

        while any(on := [is_inside and number != 1 for is_inside, number in zip(inside, value)]):
            share = where(on, [0.5 * number for number in value])
            yield Stop("in the loop", ["orbits"], in_foreach() | {"share": share, "__mask": mask(on)})
            active = [lane for lane in range(width) if on[lane]]
            for lane in active:
                total[lane] += 0.5 * value[lane]
                steps[lane] += 1
            own = {"number": value, "steps": steps, "parity": [number & 1 for number in value]}
            in_callee = {name: where(on, numbers) for name, numbers in own.items()}
            yield Stop("in the callee", ["follow", "orbits"], in_callee | {"__mask": mask(on)})
            for lane in active:
                value[lane] = 3 * value[lane] + 1 if value[lane] & 1 else value[lane] >> 1
                peak[lane] = max(peak[lane], value[lane])
        yield Stop("after the loop", ["orbits"], in_foreach() | {"__mask": mask(inside)})


def read_numbers(text: str) -> Numbers:
    """The numbers in what a debugger prints for a value. There are none if it has no value."""
    text = re.sub(r"@?0x[0-9a-f]+|\[\d+\]|\w+ =", "", text.replace("<optimized out>", "UNKNOWN"))
    if "<" in text:
        return []
    names = {"EVEN": 0, "ODD": 1, "UNKNOWN": None}
    words = re.findall(r"[\w.+-]+(?:\(\w+\))?", text)
    numbers = [names[word] if word in names else float(re.sub(r"\(\w+\)", "", word)) for word in words]
    return numbers if any(number is not None for number in numbers) else []


def read_stops(output: str) -> Iterator[Stop]:
    """Reads what either debugger prints: a backtrace, and then each variable as `name = value`."""
    for text in output.split(f"\n{STOP}\n")[1:]:
        frames = re.findall(r"#\d+\W.*?(\w+) ?\(.* at \S*orbits\.ispc:(\d+)", text)
        place = next((place for place in PLACES if frames and line_of(place) == int(frames[0][1])), "elsewhere")
        variables: dict[str, Numbers] = {}
        for name, value in re.findall(r"^(?:\(.*?\) )?(\w+) = (.*(?:\n[ }].*)*)", text, re.MULTILINE):
            variables.setdefault(name, read_numbers(value))
        yield Stop(place, [function for function, _ in frames], variables)


def compare(found: list[Stop], expected: list[Stop], is_optimized: bool, least_share: float) -> str:
    """Gives a summary, unless something is wrong, or less than some share of the variables or of the masks is shown."""
    if [stop.place for stop in found] != [stop.place for stop in expected]:
        raise Failure(f"it stopped in another order than the source does: {[stop.place for stop in found]}")
    shown, masks = 0, 0
    for number, (own, wanted) in enumerate(zip(found, expected), 1):
        at = f"at stop {number}, {own.place},"
        if own.functions[: len(wanted.functions)] != wanted.functions:
            raise Failure(f"{at} the frames are {own.functions}")
        for name, numbers in wanted.variables.items():
            if name not in own.variables or not is_optimized and None in (own.variables[name] or [None]):
                raise Failure(f"{at} `{name}` is missing")
            on = [lane != 0 for lane in wanted.variables["__mask"]]
            forms = {name: numbers, f"{name}__active": where(on, numbers)}
            printed = {form: own.variables[form] for form in forms if own.variables.get(form)}
            for form, values in printed.items():
                pairs = zip(values, forms[form])
                if len(values) != len(numbers) or any(None not in pair and pair[0] != pair[1] for pair in pairs):
                    raise Failure(f"{at} `{form}` is {values}, and not {forms[form]}")
            shown += bool(printed)
            masks += bool(printed) and name == "__mask"
    total = sum(len(stop.variables) for stop in expected)
    summary = f"{len(found)} stops, {masks} with the mask; {shown} of {total} variables shown"
    if masks < least_share * len(found) or shown < least_share * total:
        raise Failure(f"too much is optimised out: {summary}")
    return f"{summary}, and none is wrong"


def run(*command: str | Path) -> str:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=SECONDS)
    if result.returncode != 0:
        raise Failure(f"{' '.join(map(str, command))} failed:\n{result.stdout[-4000:]}")
    return result.stdout


def gdb_script(folder: Path, stops: int, start: str) -> Path:
    """It ends at the last stop, since `lanelift run` calls a kernel again and again."""
    lines = ["set breakpoint pending on", "set width 0", "set print repeats unlimited", "set print elements unlimited"]
    # Otherwise gdb 13 misreads the constant of some AVX instructions, when it goes on from a breakpoint on one.
    lines += ["set displaced-stepping off"]
    lines += [f"break {SOURCE.name}:{line_of(place)}" for place in PLACES]
    show = [f"echo \\n{STOP}\\n", "backtrace", "info locals", "info args", 'printf "settings = "', "output settings"]
    for step in [start] + ["continue"] * (stops - 1):
        lines += [step, *show, "echo \\n"]
    script = folder / "gdb.txt"
    script.write_text("\n".join([*lines, "kill"]))
    return script


def gdb(folder: Path, program: list[str], stops: int) -> str:
    return run("gdb", "-nx", "-batch", "-x", gdb_script(folder, stops, "run"), "--args", *program)


def gdb_with_qemu(folder: Path, program: list[str], stops: int) -> str:
    socket = folder / "qemu.socket"
    socket.unlink(missing_ok=True)
    with subprocess.Popen(["qemu-aarch64", "-g", socket, *program], stderr=subprocess.DEVNULL) as emulator:
        try:
            while not socket.exists() and emulator.poll() is None:
                time.sleep(0.1)
            script = gdb_script(folder, stops, f"target remote {socket}\ncontinue")
            return run("gdb-multiarch", "-nx", "-batch", "-x", script, program[0])
        finally:
            emulator.kill()


def lldb(folder: Path, program: list[str], stops: int) -> str:
    lines = ["settings set target.disable-aslr false", "settings set target.max-children-count 256"]
    frame = "#${frame.index} ${function.name}() at ${line.file.basename}:${line.number}"
    lines += [f"settings set frame-format '{frame}\\n'"]
    lines += [f"breakpoint set --file {SOURCE.name} --line {line_of(place)}" for place in PLACES]
    for step in ["run"] + ["continue"] * (stops - 1):
        lines += [step, f"script print('{STOP}')", "thread backtrace", "frame variable", "target variable settings"]
    script = folder / "lldb.txt"
    script.write_text("\n".join([*lines, "kill"]))
    return run("lldb", "--no-lldbinit", "--batch", "--source", script, "--", *program)


def check_target(lanelift: str, target: str, folder: Path) -> None:
    width = int(target.rsplit("x", 1)[1])
    # One whole gang, and a tail.
    count = width + 3
    expected = list(expected_stops(width, count))
    is_emulated = target.startswith("neon") and run("uname", "-m").strip() == "x86_64"
    debuggers: dict[str, Callable[[Path, list[str], int], str]] = {"gdb": gdb, "lldb": lldb}
    compiler = ["cc"]
    if is_emulated:
        debuggers, compiler = {"gdb-multiarch": gdb_with_qemu}, ["aarch64-linux-gnu-gcc", "-static"]
    if missing := [tool for tool in [compiler[0]] + ["qemu-aarch64"] * is_emulated if not shutil.which(tool)]:
        return print(f"{target}: skipped, for lack of {' and '.join(missing)}")
    for level in ("-O0", "-O2"):
        # A loop that regroups its lanes makes other gangs than the source does, and so stops in another order.
        flags = [str(SOURCE), "-g", level, f"--target={target}", "--regroup-lanes=never"]
        run(lanelift, *flags, "--woff", "-o", folder / "orbits.o")
        run(*compiler, HOST, folder / "orbits.o", "-o", folder / "orbits")
        programs = {"object": [str(folder / "orbits"), str(count)]}
        if not is_emulated:
            programs["JIT"] = [lanelift, "run", *flags, f"results=@{folder}/results.npy:{count}", f"count={count}"]
        for (name, debugger), (kind, program) in itertools.product(debuggers.items(), programs.items()):
            print(f"{target} {level}, {kind}, {name}: ", end="", flush=True)
            if name != "gdb" and not shutil.which(name):
                print("skipped, as it is not installed")
                continue
            found = list(read_stops(debugger(folder, program, len(expected))))
            # lldb cannot read a whole AVX register.
            least_share = 0 if name == "lldb" and target.startswith("avx") else 1 / 3
            print(compare(found, expected, level != "-O0", least_share))


def verify_objects(lanelift: str, folder: Path) -> None:
    sources = [SOURCE, *sorted((ROOT / "examples").glob("*.ispc"))]
    x86 = itertools.product(["avx2-i32x8", "avx512skx-x16"], ["linux", "macos", "windows"])
    machines = [*x86, ("neon-i32x4", "linux"), ("neon-i32x4", "macos")]
    choices = list(itertools.product(sources, machines, ["-O0", "-O2"], range(2, 6)))
    for source, (target, system), level, version in choices:
        flags = [f"--target={target}", f"--target-os={system}", level, f"--dwarf-version={version}"]
        try:
            run(lanelift, source, *flags, "-o", folder / "verified.o")
            run("llvm-dwarfdump", "--verify", folder / "verified.o")
        except Failure as failure:
            raise Failure(f"{source.name} {' '.join(flags)}: {failure}") from None
    print(f"llvm-dwarfdump --verify finds nothing in {len(choices)} objects")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lanelift", help="the command to check; by default it is built")
    parser.add_argument("--target", action="append", help="a target with its width, which this processor runs")
    args = parser.parse_args()
    if not args.lanelift:
        subprocess.run(["cargo", "build", "--quiet", "--release"], cwd=ROOT, check=True)
    lanelift = args.lanelift or str(ROOT / "target/release/lanelift")
    with tempfile.TemporaryDirectory() as folder:
        try:
            for target in args.target or ["sse4-i32x4", "avx2-i32x8", "avx2-i32x16", "neon-i32x4"]:
                check_target(lanelift, target, Path(folder))
            verify_objects(lanelift, Path(folder))
        except (Failure, OSError, subprocess.TimeoutExpired) as failure:
            sys.exit(f"failed: {failure}")


if __name__ == "__main__":
    main()
