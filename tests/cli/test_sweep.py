"""The quick part of bench/sweep.py: the defaults make no picture worse."""

import sys
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "bench"))

import sweep  # noqa: E402


@pytest.mark.parametrize("job", range(16))
def test_the_result_is_no_worse_than_the_input(pellucid, without_sanitizer, job):
    outcome = sweep.run_job(Path(pellucid.path), sweep.Scenes(None), [2027, job], Path())
    assert outcome.after > outcome.before - 1, outcome
    assert outcome.verdict == "ok", outcome
