"""How much Hypothesis generates. The suite tries the same few examples each time; this tries many fresh ones:

pytest -m hypothesis --hypothesis-profile long
"""

from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

_LONG_TIMES = 30

settings.register_profile("quick", derandomize=True, database=None, deadline=None, suppress_health_check=[*HealthCheck])
settings.register_profile("long", settings.get_profile("quick"), derandomize=False, print_blob=True)
settings.load_profile("quick")

# Hypothesis also draws on the literals of whichever modules are loaded, so that even a derandomized test would get
# other examples after other tests. It has no setting for that.
assert providers._get_local_constants
providers._get_local_constants = providers.Constants


def is_long():
    return not settings.default.derandomize


def seeded(examples, **more):
    return settings(max_examples=examples * (_LONG_TIMES if is_long() else 1), **more)
