import pytest_asyncio

from tickwell.sandbox.pool import Pool


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def pool():
    """Shared by a module, whose tests must therefore run in its loop."""
    async with Pool.open() as opened:
        yield opened
