"""A minute of the soak. `make soak` runs it for longer."""

import pytest

from tests import soak


@pytest.mark.parametrize("feedback", ["on", "off"])
def test_no_query_differs_from_a_scan_under_churn(server, feedback):
    counts = soak.churn(server, seconds=25, seed=1, feedback=feedback)
    for work in ("by index on the primary", "by index on the standby", "commits", "vacuums", "reindexes"):
        assert counts[work] > 0, counts


def test_random_kills_lose_nothing(server):
    assert soak.crashes(server, 5, seed=1)["committed rows"] > 0
