import pytest


@pytest.fixture(autouse=True)
def lifted_timeouts():
    """None are lifted: time is virtual here, and a seed must give the history that `make simulate` gives."""
