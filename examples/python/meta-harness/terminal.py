"""The tool execute_commands, which types a batch of commands into the agent's terminal.

Only the agent can type there. So each batch in a reply becomes calls to the agent's own tool, and before the next
model call the history gets the batch back, with all their output as its result.
"""

import json
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Annotated

from cavesson import harness

TOOL = "terminal"
SHORTEST_WAIT, LONGEST_WAIT = 0.1, 60  # seconds
MOST_OUTPUT = 30_000  # bytes, for a whole batch

# Each of the model's calls in the last reply, and how many calls the agent got in its place.
translated: list[tuple[harness.Call, int]] = []


@dataclass
class Command:
    keystrokes: Annotated[
        str,
        "Typed exactly as given, so end a shell command with a newline. "
        "A key's name in tmux, such as C-c or C-d, presses that key. Leave it empty to go on waiting.",
    ]
    duration: Annotated[
        float,
        "The most seconds to wait before the next command, up to 60: about 0.1 for ls or cat, 1 for a compiler or a "
        "search, and more for a build or a download. Choose a short time if in doubt, since you can wait again.",
    ] = 1.0


@harness.tool(offered=False)
def execute_commands(analysis: str, plan: str, commands: list[Command]) -> list[dict[str, object]]:
    """Type commands into the terminal, one after another, and get what appeared there.

    Args:
        analysis: What the terminal shows, what is done, and what is left.
        plan: What you will run next, why, and what you expect of each command.
        commands: Leave it empty to look at the terminal without typing.
    """
    # translate_calls runs this, and gets the arguments of one call to the agent's tool for each command.
    return [terminal_arguments(command) for command in commands or [Command("", SHORTEST_WAIT)]]


def terminal_arguments(command: Command) -> dict[str, object]:
    keys, wait = command.keystrokes, min(max(command.duration, SHORTEST_WAIT), LONGEST_WAIT)
    if keys.endswith("\n") and keys.strip():
        return {"command": keys.removesuffix("\n"), "wait": wait}
    return {"keys": [keys] if keys else [], "wait": wait}


def translate_calls(reply: harness.ModelReply, calls: list[harness.Call]) -> None:
    """Give the agent these calls as the reply's, with each batch as calls to its own tool."""
    replacements = [translate(call) for call in calls]
    for_agent = [call for replacement in replacements for call in replacement]
    if for_agent != reply.tool_calls:
        reply.replace_tool_calls(for_agent)
    if for_agent != calls:
        translated[:] = zip(calls, map(len, replacements), strict=True)


def translate(call: harness.Call) -> list[harness.Call]:
    if call.name != "execute_commands":
        return [call]
    batch = harness.run_tool(with_commands_decoded(call), [execute_commands])
    if batch.is_error:  # the agent passes it back to the SDK, which tells the model what is wrong
        return [call]
    return [harness.tool_call(TOOL, arguments) for arguments in json.loads(batch.output)]


def with_commands_decoded(call: harness.Call) -> harness.Call:
    """Some models send the list as a string of JSON."""
    commands = call.arguments.get("commands")
    if isinstance(commands, str):
        with suppress(ValueError):
            return harness.tool_call(call.name, call.arguments | {"commands": json.loads(commands)})
    return call


def restore_calls(request: harness.ModelRequest) -> None:
    if not translated:
        return
    messages = request.messages
    at = max(i for i, message in enumerate(messages) if message.role == "assistant")
    from_agent = (result for message in messages[at:] for result in message.tool_results)
    results = []
    for call, count in translated:
        parts = list(islice(from_agent, count))
        output = limit("\n".join(part.output for part in parts))
        results.append(harness.Result(call.id, output, any(part.is_error for part in parts)))
    reply = harness.assistant(messages[at].text, calls=[call for call, _ in translated])
    request.replace(at, len(messages), [reply, harness.user(results=results)])
    translated.clear()


def limit(output: str) -> str:
    data, half = output.encode(errors="replace"), MOST_OUTPUT // 2
    if len(data) <= MOST_OUTPUT:
        return output
    head, tail = data[:half].decode(errors="ignore"), data[-half:].decode(errors="ignore")
    return f"{head}\n[{len(data) - MOST_OUTPUT} bytes are left out here]\n{tail}"
