"""The table of a device's effects."""

from collections.abc import Iterable

from tickwell.effects import actions, host, progress, randomness, records, rules, state, time, work
from tickwell.features.agent import effects as tools
from tickwell.features.commands import effects as command
from tickwell.features.http import effects as http
from tickwell.features.llm import effects as llm
from tickwell.features.mail import effects as mail
from tickwell.features.notify import effects as notify
from tickwell.features.sources import SourceContext
from tickwell.records.writer import RecordWriter
from tickwell.runs.effect import Effect
from tickwell.runs.transitions import Transitions
from tickwell.sandbox.pool import Sandbox


def effects(
    context: SourceContext,
    sandbox: Sandbox,
    writer: RecordWriter,
    transitions: Transitions,
    hosted: Iterable[host.HostEffect],
) -> dict[str, Effect]:
    store, clock, commands_file = context.store, context.clock, context.home.commands_file
    built_in = {
        **actions.effects(transitions),
        **command.effects(store, commands_file, clock),
        **http.effects(store, context.web),
        **llm.effects(store, clock, context.web),
        **mail.effects(store, context.device),
        **notify.effects(store, clock),
        **progress.effects(writer, context.device),
        **randomness.effects(),
        **records.effects(store, writer),
        **rules.effects(),
        **state.effects(store),
        **time.effects(),
        **tools.effects(store, sandbox, writer, commands_file, context.conditions),
        **work.effects(store, context.device),
    }
    return built_in | host.effects(hosted, built_in)
