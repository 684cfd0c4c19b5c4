import json

import pytest

from tests.support.provider import provider

HELLO = [{"role": "user", "text": "Hello"}]


@pytest.fixture
def kind():
    return "openai"


@pytest.fixture
async def model(kind, rig):
    async with provider(kind) as model:
        await model.configure(rig)
        yield model


@pytest.fixture
def ask(rig):
    """Performs llm.chat in a guest. Gives the answer, or the text of the failure."""

    async def ask(messages=HELLO, **request):
        source = 'got = try_effect("llm.chat", request)\ngot["value"] if got["ok"] else got["error"]'
        run = await rig.run(source, globals={"request": {"messages": messages} | request}, grants=["llm"])
        assert run.status == "ok", run.result.error
        return json.loads(run.result.value)

    return ask
