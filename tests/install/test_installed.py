"""An installation works away from the checkout, against the stand-in driver."""

import os
import re

import pytest
from standin import APP, SANITIZERS, finish, spawn
from support import RECORDED, ROOT, output_of

WORK = [APP, "init", "launch=5", "sync"]
needs_tracer = pytest.mark.skipif(not APP.exists(), reason="needs the tracer")


@needs_tracer
def test_ktrace_run_uses_its_own_tracer(prefix, tmp_path):
    variables = {"LD_PRELOAD": " ".join(SANITIZERS) or None}
    command = [prefix / "bin" / "ktrace", "run", "--", "sh", "-c", 'echo $LD_PRELOAD; "$@"', "sh"]
    result = finish(spawn([*command, *WORK], variables, cwd=tmp_path))
    assert re.search(f"{re.escape(str(prefix))}/lib.*/libktrace.so$", result.stdout)
    assert "5 kernels, complete" in " ".join(result.stderr.split())


@needs_tracer
def test_preloading_by_its_bare_name(prefix, tmp_path):
    [library] = prefix.glob("**/libktrace.so")
    preload = " ".join([*SANITIZERS, "libktrace.so"])
    finish(spawn(WORK, {"LD_PRELOAD": preload, "LD_LIBRARY_PATH": library.parent}, cwd=tmp_path))
    text = output_of(prefix / "bin" / "ktrace-report", cwd=tmp_path)
    assert "5 kernels, complete" in " ".join(text.split())


@pytest.mark.parametrize("form", ["text", "perfetto", "sqlite"])
def test_the_reader(prefix, tmp_path, form):
    command = [prefix / "bin" / "ktrace-report", "--format", form, "-o", "out"]
    output_of(*command, RECORDED / "demo.bin", cwd=tmp_path)
    assert b"spread_heat" in (tmp_path / "out").read_bytes()


@pytest.mark.skipif("PACKAGE" not in os.environ, reason="needs $PACKAGE, from tools/package")
def test_the_package_stands_alone(prefix):
    depends = output_of("dpkg-deb", "--field", os.environ["PACKAGE"], "Depends")
    named = {entry.split()[0] for entry in depends.split(",")}
    searched = output_of("ld.so", "--help")
    for path in [*prefix.glob("bin/*"), *prefix.glob("**/libktrace.so")]:
        dynamic = output_of("readelf", "--dynamic", path)
        assert "PATH" not in dynamic
        assert str(ROOT).encode() not in path.read_bytes()
        for needed in re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic):
            owners = output_of("dpkg", "--search", f"*/{needed}")
            assert named & set(re.findall(r"^[^:]+", owners, re.M)), needed
        if path.suffix == ".so":
            assert f" /{path.parent.relative_to(prefix.parent)} (system search path)" in searched
