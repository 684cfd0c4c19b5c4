import json

from tickwell.cli.approvals import visible_json


def test_an_approvals_input_shows_characters_that_would_not_print():
    shown = visible_json(value := {"to": "é\u200b\u00a0\U000e0041\n"})
    assert r'"é\u200b\u00a0\udb40\udc41\n"' in shown and json.loads(shown) == value
