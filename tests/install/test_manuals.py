"""The man pages and the completion know all that the commands do."""

import gzip
import os
import re

import pytest
from support import REPORT, ROOT, output_of, run

COMMANDS = ["ktrace", "ktrace run", "ktrace attach", "ktrace top", "ktrace-report"]
COMMON = {"--help", "--usage", "--version"}


def options_of(command):
    """Those with a value end in =."""
    program, *rest = command.split()
    text = output_of(REPORT.with_name(program), *rest, "--help")
    return set(re.findall(r"^ +(?:-., )?(--[a-z-]+=?)(?:\S*  |\S*$|\S* [A-Z])", text, re.M))


def choices_of(option):
    complaint = run(REPORT, option, "?").stderr
    choices = set(re.findall(r"\w+", complaint.split(" are ")[1])) - {"and"}
    assert len(choices) > 5
    return choices


def terms_of(prefix, page):
    """The bold words of the lines that head an indented paragraph."""
    if not (prefix / "share" / "man").exists():
        pytest.skip("needs scdoc")
    [path] = prefix.glob(f"share/man/man?/{page}*")
    text = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    heads = "".join(re.findall(r"^(.*)\n\.RS", text.decode().replace("\\-", "-"), re.M))
    return set(re.findall(r"\\fB(.*?)\\fR", heads))


def complete(prefix, *words):
    """What bash offers for the last word."""
    script = """. "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        rule=($(complete -p "$1")); "${rule[-2]}" "$1"; echo "${COMPREPLY[*]}"
    """
    completion = prefix / "share" / "bash-completion" / "completions" / words[0]
    path = f"{prefix}/bin:{os.environ['PATH']}"
    return set(output_of("bash", "-c", script, completion, *words, env={"PATH": path}).split())


@pytest.mark.parametrize("command", COMMANDS)
def test_each_option_is_in_its_page_and_is_completed(prefix, command):
    options = {option.rstrip("=") for option in options_of(command)}
    assert options >= COMMON
    assert complete(prefix, *command.split(), "--") == options
    terms = terms_of(prefix, command.replace(" ", "-") + ".1")
    assert options - terms <= (set() if command == "ktrace" else COMMON)


@pytest.mark.parametrize("option", ["--view", "--format"])
def test_each_view_and_format_too(prefix, option):
    choices = choices_of(option)
    assert complete(prefix, "ktrace-report", option, "") == choices
    assert complete(prefix, "ktrace-report", option, "=") == choices
    assert choices <= terms_of(prefix, "ktrace-report.1")


def test_each_variable_is_in_a_page(prefix):
    sources = [*ROOT.glob("inject/**/*.[ch]"), *ROOT.glob("src/**/*.[ch]")]
    text = "".join(path.read_text() for path in sources if path.parent.name != "export")
    variables = set(re.findall(r'"(KTRACE_[A-Z_]+)"', text))
    assert "KTRACE_OUTPUT" in variables
    assert variables <= terms_of(prefix, "ktrace.7") | terms_of(prefix, "ktrace-report.1")


def test_completion_follows_the_position(prefix):
    assert complete(prefix, "ktrace", "") == {"run", "attach", "top"}
    assert complete(prefix, "ktrace-report", "--view", "=", "k") == {"kernels"}
    assert complete(prefix, "ktrace", "run", "--capture", "") == {"cuda-profiler"}
    assert complete(prefix, "ktrace", "run", "--", "ktrace-r") == {"ktrace-report"}
    assert complete(prefix, "ktrace", "run", "-q", "ls", "--") == set()
    assert str(os.getpid()) in complete(prefix, "ktrace", "attach", "")


def test_the_value_of_an_option_is_not_taken_for_the_command(prefix):
    for option in options_of("ktrace run"):
        words = [option[:-1], "=", "1"] if option.endswith("=") else [option]
        assert complete(prefix, "ktrace", "run", *words, "--qu") == {"--quiet"}
