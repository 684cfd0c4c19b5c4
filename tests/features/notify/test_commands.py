"""`tickwell notify`, as the manual shows it."""

from tests.support.waiting import wait_for


def test_a_target_from_adding_to_removal_never_shows_its_url(service, served):
    printed = []

    def run(*args, code=0, **options):
        done = served.run_cli(*args, **options)
        assert done.returncode == code, done.stderr
        printed.append(done.stdout + done.stderr)
        return printed[-1]

    assert "cannot use that URL" in run("notify", "add", f"nosuch://{service.secret}", code=1)
    assert "Added phone" in run("notify", "add", "-", "--name", "phone", stdin=f"\ufeff{service.url}\r\n")
    assert run("notify").splitlines()[1].split()[:2] == ["phone", "json://****"]
    assert run("notify", "test") == "phone: sent.\n" and len(service.taken) == 1

    service.status = 502
    assert "answered 502" in run("notify", "test", "phone", code=1)
    served.call("POST", f"{served.base}/reminders", {"when": "now", "text": "pill"})
    [failing] = wait_for(lambda: served.call("GET", "/v1/notify/deliveries?problems=true")["deliveries"])
    assert "notify log --problems" in run("list", "--problems")
    row = run("notify", "log").splitlines()[1]
    assert row.startswith(failing["id"]) and "failing" in row and "answered 502" in row

    service.status = 200
    run("notify", "resend", failing["id"])
    wait_for(lambda: "⏰ Reminder: pill" in service.texts)
    assert run("notify", "remove", "phone") == "Removed phone.\n"
    audit = served.query("agent_audit", filter={"subjects": "phone"})
    assert {entry["action"] for entry in audit} == {"notify.add", "notify.remove"}
    assert service.secret not in str(printed) + str(audit) + served.log.read_text()
    assert served.http.get("/v1/notify/targets", headers={"Authorization": "Bearer wrong"}).status_code == 401
