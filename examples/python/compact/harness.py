"""Lets an episode outlast the model's context.

Near the limit, or when the provider says that a request is too long, it replaces the middle of the history with a
summary. The idea is from Terminus-2.
"""

from collections import defaultdict
from dataclasses import dataclass

from cavesson import harness

harness.needs("model")

USUAL_WINDOW = 128_000  # tokens, for a model whose context is not known
NEARLY_FULL = 0.8

# In characters, at about four to a token.
RECENT = 40_000  # stay word for word
PROMPT = 300_000  # go to the side call, at most
SUMMARY = 8_000

REQUEST = """You are handing this work over to someone who will see the task but not the log. Summarise the log: what
was done and found, which files changed, what failed and why, and what is left. Keep names, paths and numbers exact."""


@dataclass
class Conversation:
    task: int = 0  # how many messages come before the model's first
    can_shrink: bool = False  # the last request held more than those
    overflowed: bool = False  # the last request was too long


conversations: defaultdict[str, Conversation] = defaultdict(Conversation)


@harness.after_model
def retry_if_too_long(reply: harness.ModelReply) -> None:
    state = conversations[reply.conversation]
    too_long = reply.error is not None and reply.error.kind == "too_long"
    # One retry drops all that can be dropped, so a second error in a row goes to the agent.
    state.overflowed = too_long and state.can_shrink and not state.overflowed
    if state.overflowed:
        reply.retry()


@harness.before_model
def compact(request: harness.ModelRequest) -> None:
    state, messages = conversations[request.conversation], request.messages
    if not state.task:
        state.task = next((i for i, m in enumerate(messages) if m.role == "assistant"), len(messages))
    state.can_shrink = len(messages) > state.task

    tokens = request.context_tokens + len(render(request.new)) // 4
    if not state.overflowed and tokens < NEARLY_FULL * (request.context_window or USUAL_WINDOW):
        return
    end = len(messages) if state.overflowed else start_of_recent(messages, state.task)
    log = render(messages[state.task : end])
    # If the task's text alone fills the context, a summary of a short log would be paid for on every turn.
    if state.overflowed or len(log) >= 2 * SUMMARY:
        summary = summarise(request, render(messages[: state.task]), log)
        request.replace(state.task, end, "Your work so far, in short:\n\n" + clip(summary, SUMMARY))


def start_of_recent(messages: list[harness.Message], first: int) -> int:
    """Return where the messages to keep begin. That is at one of the model's, so no result loses its call."""
    start, size = len(messages), 0
    for i in reversed(range(first, len(messages))):
        size += len(render([messages[i]]))
        if size > RECENT:
            break
        if messages[i].role == "assistant":
            start = i
    return start


def summarise(request: harness.ModelRequest, task: str, log: str) -> str:
    """Return a summary, or the log itself if no side call gives one: its two ends are better than nothing."""
    room = min(len(log), PROMPT)
    for _ in range(min(3, request.left.model_calls - 1)):  # the agent's own call must still fit the budget
        try:
            summary = harness.ask(f"Task:\n{clip(task, SUMMARY)}\nLog:\n{clip(log, room)}\n{REQUEST}")
        except harness.EffectError as error:
            if error.kind != "too_long":
                break
            room //= 3
        else:
            if summary.strip():
                return summary
    request.note("no summary, so only the ends of the log stay")
    return log


def render(messages: list[harness.Message]) -> str:
    """Write messages as plain text, which a side call takes without the agent's tools."""
    lines = []
    for message in messages:
        lines += [f"result: {result.output}" for result in message.tool_results]
        if message.text:
            lines.append(f"{message.role}: {message.text}")
        lines += [f"call: {call.name} {call.raw_arguments}" for call in message.tool_calls]
    return "\n".join(lines)


def clip(text: str, size: int) -> str:
    return text if len(text) <= size else f"{text[: size // 2]}\n[cut]\n{text[len(text) - size // 2 :]}"
