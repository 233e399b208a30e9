"""Has a sub-agent check the work before the agent may stop, and sends the agent back with what it finds.

The reviewer sees the task and the workspace but not the conversation, so it does not share the agent's assumptions.
"""

from cavesson import harness

harness.needs("agent")

MOST_REVIEWS = 2
REVIEW_CALLS = 15
APPROVED = "APPROVED"

SYSTEM = f"""You review someone else's work in a Linux workspace. Read the files and run them to find out whether the
task is done exactly as it was asked. Change nothing, and put any scratch files in /tmp.
If the work is right, end your answer with {APPROVED} on a line of its own. Otherwise list what is wrong, and how you
saw it."""

task = ""


@harness.on_start
def remember_task(start: harness.Start) -> None:
    global task
    task = start.instruction


@harness.on_stop
def review(stop: harness.Stop) -> None:
    # A review is of use only if the agent has calls left to act on it.
    if stop.refused >= MOST_REVIEWS or stop.left.model_calls < 2 * REVIEW_CALLS:
        return
    try:
        verdict = harness.agent(
            f"The task:\n{task}\n\nIts author's account:\n{stop.final_text}",
            system=SYSTEM,
            max_model_calls=REVIEW_CALLS,
            timeout=max(stop.left.seconds / 2, 1),
        )
    except harness.EffectError as error:
        stop.note(f"no review: {error}")
        return
    lines = verdict.text.strip().splitlines()
    if verdict.ended_by != "agent" or not lines:
        stop.note(f"the review has no verdict; it was ended by {verdict.ended_by}")
    elif lines[-1].strip("*. ") != APPROVED:
        stop.continue_with(f"A reviewer found these problems. Mend those that are real.\n\n{verdict.text}")
