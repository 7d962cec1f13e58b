"""Reads the stack of a dumped call, and resolves it with binutils in place of ktrace's reader."""

import functools
import re
from pathlib import Path

import support


def frames_of(call, kind):
    rows = [line.split("\t") for line in call.get("detail", "").split("\n") if line]
    assert all(len(row) == 4 for row in rows)
    return [row[1:] for row in rows if row[0] == kind]


def python_frames(call):
    """Each is a line, a function and a file."""
    return [[int(line), function, file] for line, function, file in frames_of(call, "p")]


def modules_of(call):
    return [Path(path).name for _, _, path in frames_of(call, "n")]


@functools.cache
def resolve(address, build_id, path):
    assert f"Build ID: {build_id}\n" in support.output_of("readelf", "-n", path)
    place = support.output_of("addr2line", "-s", "-e", path, hex(int(address, 16) - 1))
    return re.sub(r" \(discriminator.*|\n", "", place)


def native_lines(call, module):
    """The frames in one ELF file, each as FILE:LINE."""
    return [resolve(*frame) for frame in frames_of(call, "n") if Path(frame[2]).name == module]


def line_with(source, comment):
    """FILE:LINE of the one line that ends with this comment."""
    lines = enumerate(source.read_text().splitlines(), 1)
    [number] = [
        number for number, line in lines if line.endswith((f"# {comment}", f"/* {comment} */"))
    ]
    return f"{source.name}:{number}"
