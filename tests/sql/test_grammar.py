"""Statements from SQL's grammar give the same rows with a model, without one, and with an index."""

import pytest

from tests.grammar.comparison import STATEMENTS_IN_A_ROUND, Comparison

ROUNDS = 4


@pytest.mark.parametrize("first_seed", range(0, 4 * ROUNDS, ROUNDS))
def test_generated_statements_agree(db, first_seed):
    comparison = Comparison(db)
    for seed in range(first_seed, first_seed + ROUNDS):
        for report in comparison.run_round(seed):
            pytest.fail(report)
    assert comparison.counts["with rows"] > ROUNDS * STATEMENTS_IN_A_ROUND / 2
