"""The table of a device's effects."""

from collections.abc import Iterable

from tickwell.effects import actions, host, progress, randomness, records, rules, state, time, work
from tickwell.features.agent import effects as tools
from tickwell.features.commands import effects as command
from tickwell.features.http import effects as http
from tickwell.features.llm import effects as llm
from tickwell.features.mail import effects as mail
from tickwell.features.notify import effects as notify
from tickwell.features.source import Outlet
from tickwell.records.door import Door
from tickwell.runs.effect import Effect
from tickwell.runs.moves import Moves
from tickwell.sandbox.pool import Sandbox


def effects(
    outlet: Outlet, sandbox: Sandbox, door: Door, moves: Moves, hosted: Iterable[host.HostEffect]
) -> dict[str, Effect]:
    store, clock, commands_file = outlet.store, outlet.clock, outlet.home.commands_file
    built_in = {
        **actions.effects(moves),
        **command.effects(store, commands_file, clock),
        **http.effects(store, outlet.web),
        **llm.effects(store, clock, outlet.web),
        **mail.effects(store, outlet.device),
        **notify.effects(store, clock),
        **progress.effects(door, outlet.device),
        **randomness.effects(),
        **records.effects(store, door),
        **rules.effects(),
        **state.effects(store),
        **time.effects(),
        **tools.effects(store, sandbox, door, commands_file, outlet.conditions),
        **work.effects(store, outlet.device),
    }
    return built_in | host.effects(hosted, built_in)
