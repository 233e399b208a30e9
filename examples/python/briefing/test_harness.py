from cavesson import harness
from cavesson.testing import Harness, run_in


def test_tells_the_model_what_the_workspace_holds(tmp_path):
    (tmp_path / "access.log.1").touch()
    h = Harness()
    h.exec = run_in(tmp_path)
    system = h.start().system
    assert system.startswith("Workspace briefing:")
    assert "./access.log.1" in system


def test_says_nothing_if_the_probe_fails():
    h = Harness()
    h.exec = lambda call: harness.ExecResult("half a listing", timed_out=True)
    assert h.start().system == ""
    assert h.notes == ["the probe failed, so there is no briefing"]
