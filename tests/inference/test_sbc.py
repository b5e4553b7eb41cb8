import pytest
import sbc
from monte_carlo import FALSE_ALARM

pytestmark = pytest.mark.slow

# Each model has two parameters checked, and the pooled one nine.
LEAST_P_VALUE, N_SIMULATIONS = FALSE_ALARM / 2, 400


@pytest.mark.parametrize("kind", sbc.KINDS)
def test_ranks_are_uniform(kind, seed):
    assert sbc.least_p_value(kind, N_SIMULATIONS, seed) > (FALSE_ALARM / 9 if kind == "pooled" else LEAST_P_VALUE)


def test_a_wrong_likelihood_fails(seed):
    with sbc.wrong_likelihood():
        assert sbc.least_p_value("conjugate", N_SIMULATIONS, seed) < LEAST_P_VALUE
