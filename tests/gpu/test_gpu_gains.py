"""Estimates and diffs, against problems that are really fixed."""

import sys

import pytest
from support import ROOT

sys.path.append(str(ROOT / "tests" / "compare"))
pytest.register_assert_rewrite("pairs")

import pairs  # noqa: E402

pytestmark = [pytest.mark.serial, pytest.mark.parametrize("problem", pairs.PROBLEMS)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("pairs")
    pairs.record(made)
    return made


def test_estimate_is_within_a_fifth_of_the_gain(folder, problem, record_property):
    record_property("estimate over gain", round(pairs.check_estimate(folder, problem), 2))


def test_diff_names_the_cause_that_went_away(folder, problem):
    pairs.check_fix_is_named(folder, problem)


def test_two_runs_of_one_program_do_not_differ(folder, problem):
    pairs.check_no_change(folder, problem)
