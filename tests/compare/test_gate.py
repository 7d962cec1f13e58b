"""--fail-if."""

import pytest
from programs import execute, loop, save, without
from spec import Writer
from support import REPORT, report, run, summary

TURNS = loop(50, ("launch", 2000), ("sync",), ("work", 1000))


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    """Idle for 49.4 of its 149 ms."""
    return save(tmp_path_factory.mktemp("gate") / "slow", TURNS)


@pytest.fixture(scope="module")
def fast(slow):
    return save(slow.with_name("fast"), without(TURNS, "sync"))


def gate(conditions, *words):
    return run(REPORT, *(f"--fail-if={each}" for each in conditions), *words)


@pytest.mark.parametrize(
    ("holds", "does_not"),
    [
        ("idle>33%", "idle>34%"),
        ("  IDLE > 33 % ", "Idle>=33.5%"),
        ("idle>49ms", "idle > 0.05 S"),
        ("idle>49,000\u00b5s", "idle>1min"),
        ("busy<67%", "busy<66%"),
        ("sync>20ms", "free>0"),
        ("sync>30%", "pageable_copy>1%"),
        ("idle.sync>30%", "Queue Full>1%"),
        ("blocked.sync>99ms", "blocked.sync>101ms"),
        ("blocked_by_cause_ns.sync>0", "delay.stream>0"),
        ("kernels=50", "kernels!=50"),
        ("kernels>=50", "kernels>1,000"),
        ("kernel-time==100ms", "kernel_time<100ms"),
        ("totals.kernel_ns<=100000000", "kernel_ns>100000000"),
        ("run>149ms", "run>.15s"),
    ],
)
def test_conditions_as_people_type_them(slow, holds, does_not):
    result = gate([does_not, holds], slow)
    assert (result.returncode, result.stdout) == (1, report(slow))
    [line] = result.stderr.splitlines()
    assert f"'{holds}' holds" in line
    passed = gate([does_not], slow)
    assert (passed.returncode, passed.stderr) == (0, "")


def test_every_total_of_the_summary_can_be_named(slow):
    conditions = [f"{key}!={value}" for key, value in summary(slow)["totals"].items()]
    result = gate(conditions, slow)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("words", ["", "--view=launches", "--view=memory", "--format=csv"])
def test_failure_gives_the_value_with_any_view(slow, words):
    result = gate(["idle>10%"], slow, *words.split())
    assert result.returncode == 1
    assert result.stderr.endswith("--fail-if 'idle>10%' holds: it is 49.4 ms, 33% of the run\n")


def test_filters_apply(slow):
    assert gate(["kernels>30"], slow, "--to=60ms").returncode == 0


@pytest.mark.parametrize(
    ("condition", "said"),
    [
        ("regressions>0", "it is 3"),
        ("diff.run>+40%", "it rose by 49.4 ms, 49% of what it was"),
        ("diff.sync > 10ms", "49% of BEFORE's run"),
        ("idle>10%", "33% of the run, in AFTER"),
        ("before.idle<1%", "in BEFORE"),
    ],
)
def test_a_regression_fails_and_its_fix_passes(slow, fast, condition, said):
    result = gate([condition], "--diff", fast, slow)
    assert (result.returncode, result.stdout) == (1, report("--diff", fast, slow))
    assert said in result.stderr
    assert gate([condition], "--diff", slow, fast).returncode == 0


def test_no_change_passes(slow):
    conditions = ["changes>0", "diff.kernels!=0", "diff.copies>5%", "diff.run<-1%"]
    assert gate(conditions, "--diff", slow, slow).returncode == 0


def test_an_incomplete_trace_fails_unless_losses_are_allowed(tmp_path, slow):
    cut = Writer().events(execute(TURNS)[0]).save(tmp_path / "cut")
    result = gate(["idle>90%"], cut)
    assert result.returncode == 1
    assert "is incomplete" in result.stderr
    assert "'losses>1'" in result.stderr
    assert gate(["idle>90%", "losses>1"], cut).returncode == 0
    assert "BEFORE is incomplete" in gate(["regressions>0"], "--diff", cut, slow).stderr


def test_nothing_to_judge_fails(slow):
    result = gate(["idle>90%"], slow, "--kernel=misspelt")
    assert result.returncode == 1
    assert "no GPU work" in result.stderr


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("idle", "in quotes"),
        ("idle>10", "needs a unit: write a time or a share, such as 20ms or 10%"),
        ("idle>1,5%", "must be a time or a share"),
        ("idle>0,250s", "must be a time or a share"),
        ("idle>1234,567ms", "must be a time or a share"),
        ("idle>1.5,000s", "must be a time or a share"),
        ("idle>ten", "must be a time or a share"),
        ("idle>10% or sync>1ms", "must be a time or a share"),
        ("idle>10 parsecs", "must be a time or a share"),
        ("idle>+5%", "diff.idle"),
        ("run>10%", "must be a time, such as"),
        ("kernels>5ms", "must be a count"),
        ("idel>10%", 'no "idel". Write a total (run, '),
        (">10%", "Write a total"),
        ("x" * 500 + ">1", "Write a total"),
        ("diff.idle>5%", "needs --diff"),
        ("regressions>0", "needs --diff"),
    ],
)
def test_bad_conditions_say_what_to_write(slow, condition, message):
    result = gate([condition], slow)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
