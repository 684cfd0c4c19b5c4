import pytest

from tickwell.cli.answers import Answer, ListAnswers, Mismatch, Trace, TraceAnswers


def traced(status="ok", **fields):
    effects = [{"effect": "a", "input": {"x": 1, "y": [2]}, "output": 3, "error": None}]
    return TraceAnswers(Trace.parse({"status": status, "args": {}, "effects": effects, "value": {"n": 1}} | fields))


def test_an_answer_is_used_once_unless_it_repeats_and_only_for_the_input_it_names():
    answers = ListAnswers(
        [
            Answer(effect="a", input={"key": "k"}, output=1),
            Answer(effect="a", output=2),
            Answer(effect="a", output=3, repeat=True),
        ]
    )
    inputs = [{"key": "other"}, {"key": "k", "more": 1}, {"key": "k"}, None]
    assert [answers.answer(1, "a", given).output for given in inputs] == [2, 1, 3, 3]
    answers.check_end(4, None, None)


def test_an_answer_that_does_not_fit_or_is_never_used_is_a_difference():
    answers = ListAnswers([Answer(effect="a", input={"key": "k"})])
    with pytest.raises(Mismatch, match=r'input\.key is "j", and "k" was expected'):
        answers.answer(1, "a", {"key": "j"})
    with pytest.raises(Mismatch, match="never asked for these answers: a"):
        answers.check_end(0, None, None)


@pytest.mark.parametrize(
    ("act", "told"),
    [
        (lambda trace: trace.answer(1, "b", None), "Effect 1 is b, and a was expected"),
        (lambda trace: trace.answer(1, "a", {"x": 1, "y": [5]}), r"input\.y\[0\] is 5, and 2 was expected"),
        (lambda trace: trace.answer(1, "a", {"x": 1}), r"input\.y is missing"),
        (lambda trace: trace.answer(2, "a", None), "not in the trace"),
        (lambda trace: trace.check_end(0, {"n": 1}, None), "ends before effect 1"),
        (lambda trace: trace.check_end(1, {"n": True}, None), r"value\.n is true, and 1 was expected"),
        (lambda trace: trace.check_end(1, None, "a.star:1: no"), "the traced run did not"),
    ],
)
def test_each_departure_from_a_trace_is_named(act, told):
    with pytest.raises(Mismatch, match=told):
        act(traced())


def test_a_failed_run_is_matched_by_the_same_failure_on_any_line():
    trace = traced("error", error="job@v1:3: no route\n    fail(why)")
    trace.check_end(1, None, "job.star:9: no route\n    fail(reason)")
    for error in (None, "job.star:9: no disk"):
        with pytest.raises(Mismatch, match="failed with: no route"):
            trace.check_end(1, None, error)


def test_the_trace_of_an_unfinished_run_is_followed_as_far_as_it_goes():
    assert traced("sleeping").answer(2, "a", None) is None
