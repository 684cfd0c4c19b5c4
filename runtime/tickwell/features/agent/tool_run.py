"""An errand is the run that performs a tool for a caller that is no run, so that the call can wait for a person."""

from typing import Any

from tickwell.features.agent.tools.tool import Result
from tickwell.runs.run import Run
from tickwell_spaces import values
from tickwell_spaces.errors import BadInput

PROGRAM = "agent:effect@v1"


def result(run: Run) -> Result:
    """What the tool gave, or its refusal, once the run has ended `ok`."""
    answer: Any = values.load(run.result.value)
    if not answer["ok"]:
        raise BadInput.from_text(answer["error"])
    given: Result = answer["value"][0] if isinstance(answer["value"], list) else answer["value"]
    return given
