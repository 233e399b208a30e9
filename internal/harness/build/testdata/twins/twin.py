"""Does what twin.go does, for the benchmarks."""

import re

from cavesson import harness

harness.needs("exec")
FAILURE = re.compile(r"^FAIL (\w+)", re.MULTILINE)


@harness.before_tool
def guard(call: harness.ToolCall) -> None:
    if "rm -rf" in call.command:
        call.deny("Move files aside.")


@harness.after_tool
def point(result: harness.ToolResult) -> None:
    if found := FAILURE.search(result.output):
        result.append("Look at " + found[1])


@harness.before_model
def count(request: harness.ModelRequest) -> None:
    request.note(str(sum(len(m.text) for m in request.messages)))


@harness.on_stop
def look(stop: harness.Stop) -> None:
    stop.note(harness.exec("ls").output)
