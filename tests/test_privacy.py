"""Nothing that a user wrote is readable at rest."""

import stat

SECRET = "zanzibar-quokka"


def test_no_file_of_a_running_or_stopped_home_shows_what_was_written(served):
    def readable():
        files = [served.log, *(path for path in served.home.rglob("*") if path.is_file())]
        return [path.name for path in files for text in (SECRET, served.space) if text.encode() in path.read_bytes()]

    served.upsert({SECRET: served.reminder(SECRET, 0), "bad": {"spec": SECRET}})
    served.call("PUT", f"{served.base}/programs/{SECRET}@v1", {"source": f"def main(a): fail('{SECRET}')"})
    assert SECRET in served.call("POST", "/v1/run", {"program": f"{SECRET}@v1"})["error"]
    assert served.http.post(f"{served.base}/{SECRET}", content=SECRET).status_code == 404
    served.settled(SECRET)
    assert readable() == []
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [served.home, *served.home.iterdir()]} == {0}
    served.stop()
    assert readable() == []
