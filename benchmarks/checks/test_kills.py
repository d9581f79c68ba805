import pytest

from benchmarks.faults import campaign


@pytest.mark.parametrize("with_redis", [False, True])
def test_kills_lose_no_job_and_no_answer(lab, with_redis):
    found = campaign(lab, 16 if with_redis else 5, with_redis, seconds=0.05, pause=3)
    assert found.kills >= 2
    assert found.difference < 1e-10
    assert found.unexplained == 0
