import pytest
import sbc

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("kind", sbc.KINDS)
def test_ranks_are_uniform(kind):
    assert sbc.least_p_value(kind, 150) > 0.002


def test_a_wrong_likelihood_fails():
    with sbc.wrong_likelihood():
        assert sbc.least_p_value("conjugate", 150) < 0.002
