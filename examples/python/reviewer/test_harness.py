from cavesson import harness
from cavesson.testing import Harness


def reviewed_with(text, ended_by="agent"):
    h = Harness()
    h.start("Sort the names.")

    def review(call):
        assert "Sort the names." in call.task
        return harness.AgentResult(text, ended_by)

    h.agent = review
    return h


def test_lets_approved_work_stop():
    assert reviewed_with("They are in order.\n**APPROVED**").stop() is None


def test_sends_the_agent_back_at_most_twice():
    h = reviewed_with("Zoe comes first, so this is not APPROVED")
    assert "Zoe comes first" in h.stop()
    assert h.stop()
    assert h.stop() is None


def test_ignores_a_review_that_was_cut_short():
    h = reviewed_with("Let me look.", ended_by="time")
    assert h.stop() is None
    assert h.notes == ["the review has no verdict; it was ended by time"]


def test_does_not_review_when_few_calls_are_left():
    h = reviewed_with("Zoe comes first.")
    h.left = h.left._replace(model_calls=5)
    assert h.stop() is None
