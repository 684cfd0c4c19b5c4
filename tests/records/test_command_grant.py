def test_a_command_without_its_grant_is_warned_of_when_it_is_scheduled(served):
    job = ("schedule", "2d", "command@v1", "--args", '{"name": "nightly"}')
    assert served.cli(*job)["warnings"] == ["Its runs will fail without the grant command:nightly."]
    assert "warnings" not in served.cli(*job, "--grant", "command:nightly")
    assert "warnings" not in served.cli("schedule", "2d", "--command", "nightly")
