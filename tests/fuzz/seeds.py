"""Writes the fuzzers' first inputs. usage: seeds.py SIMULATE FOLDER"""

import gzip
import json
import struct
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
sys.path += [str(TESTS / "cli"), str(TESTS / "import")]

import profiles  # noqa: E402
import spec  # noqa: E402

HEADER_BYTES = 88
CAPTURE = ["cudaStreamBeginCapture", "cudaLaunchKernel", "cudaStreamEndCapture"]


def plain(trace):
    """The form that trace.c describes."""
    out = b"P"
    while trace:
        stored, expanded = struct.unpack_from("<II", trace, 20)
        header, payload = trace[:HEADER_BYTES], trace[HEADER_BYTES : HEADER_BYTES + stored]
        out += header + spec._through(spec._zstd.ZSTD_decompress, payload, expanded)
        trace = trace[HEADER_BYTES + stored :]
    return out


def write_traces(folder, simulate):
    for seed in range(12):
        path = folder / f"simulated-{seed}"
        options = [f"--seed={seed}"] + ["--ranges"] * (seed % 3 == 0)
        subprocess.run([simulate, "mixed", str(5 + 8 * seed), path, *options], check=True)
        trace = path.read_bytes()
        (folder / f"plain-{seed}").write_bytes(plain(trace))
        (folder / f"plain-cut-{seed}").write_bytes(plain(trace)[:-300])
    for name in ("clock-skew-1.bin", "sampled/modules.bin"):  # With stacks, and with samples.
        (folder / Path(name).stem).write_bytes(plain((TESTS / "traces" / name).read_bytes()))


def write_kineto(folder):
    whole = json.loads(profiles.kineto_sample())
    text = json.dumps(whole, separators=(",", ":")).encode()
    (folder / "sample").write_bytes(text)
    (folder / "packed").write_bytes(gzip.compress(text, mtime=0))
    (folder / "damaged").write_bytes(b"\xef\xbb\xbf" + text.replace(b"4096", b"inf"))
    capture = [profiles.call(api, 10 * n, 5, n) for n, api in enumerate(CAPTURE, 2)]
    (folder / "bare").write_text(json.dumps(capture + profiles.launch(2.5e3, 9)))


def write_nsys(folder):
    graphs = {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE": [profiles.gpu_row(5000, 6000, 6, graphId=2)]}
    capture = [profiles.host_row(api, 10 * n, 11 * n, n) for n, api in enumerate(CAPTURE, 2)]
    for name, tables in {
        "capture": profiles.nsys_launches(profiles.PID) | {"CUPTI_ACTIVITY_KIND_RUNTIME": capture},
        "sample": profiles.nsys_sample(),
        "processes": profiles.nsys_launches(1, 2, 3) | graphs,
    }.items():
        (folder / name).unlink(missing_ok=True)
        profiles.write_nsys(folder / name, tables)


def main():
    simulate, root = sys.argv[1:]
    folders = [Path(root) / name for name in ("trace", "kineto", "nsys")]
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
    write_traces(folders[0], simulate)
    write_kineto(folders[1])
    write_nsys(folders[2])


if __name__ == "__main__":
    main()
