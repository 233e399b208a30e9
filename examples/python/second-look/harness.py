"""Makes the agent confirm that it is done.

It refuses a stop with the task and a checklist, and accepts the next one only if nothing happened in between.
The idea is from Terminus-KIRA.
"""

from cavesson import harness

CHECKLIST = """
- Is every requirement met, in exactly the place and format that was asked for?
- Did you run it and read the outcome, edge cases included?
- Did you leave anything behind that was not asked for?

Mend what falls short. If nothing does, give your final answer again."""

# Each episode gets its own copy of these.
task = ""
asked = False


@harness.on_start
def remember_task(start: harness.Start) -> None:
    global task
    task = start.instruction


@harness.before_tool
def notice_work(call: harness.ToolCall) -> None:
    global asked
    asked = False


@harness.on_stop
def ask_again(stop: harness.Stop) -> None:
    global asked
    if not asked:
        asked = True
        stop.continue_with(f"Before you finish, take a second look at the task:\n\n{task}\n{CHECKLIST}")
