from cavesson import harness
from cavesson.testing import Harness, exchange

SUMMARY = harness.user("Your work so far, in short:\n\nThe build fails.")


def after_long_work():
    h = Harness()
    h.model = lambda call: "The build fails."
    h.before_model("Mend the build.")
    assert len(h.before_model(exchange("make", "error\n" * 10_000)).messages) == 3
    return h


def test_summarises_all_but_the_recent_steps_when_the_context_is_nearly_full():
    h, recent = after_long_work(), exchange("ls", "Makefile")
    h.context_tokens = 170_000
    assert h.before_model(recent).messages == [harness.user("Mend the build."), SUMMARY, *recent]


def test_retries_once_with_a_summary_after_a_too_long_error():
    h = after_long_work()
    assert h.model_error("too_long").retried
    assert h.before_model().messages[1:] == [SUMMARY]
    assert not h.model_error("too_long").retried


def test_keeps_the_ends_of_the_log_if_no_summary_fits():
    h, sizes = after_long_work(), []

    def refuse(call):
        sizes.append(len(call.messages[0].text))
        raise harness.EffectError("too_long", "the prompt is too long")

    h.model = refuse
    h.model_error("too_long")
    text = h.before_model().messages[1].text
    assert sizes[0] > sizes[1] > sizes[2]
    assert "make" in text and "[cut]" in text and len(text) < 9000
