import asyncio

import pytest

from benchmarks.speed import measure


@pytest.mark.slow
def test_an_ibex_block_from_init_to_apply():
    """The journey asserts each step's verdict. The benchmark takes SERV and picorv32 through it too."""
    assert {"init", "run, repairing", "apply", "equiv, proved", "grade"} <= asyncio.run(measure("ibex", "api")).keys()
