"""When the context is full, the model hands the work over to itself: a summary, questions about it, and answers."""

from dataclasses import dataclass

from cavesson import harness

FREE_TOKENS = 8000  # a handover starts when fewer than these are left
SHORTEST_LOG = 20_000  # characters; the handover of a shorter one would free nothing

SUMMARISE = """{log}

That is the log of your work, which someone else will now take over. Write them a full account: the commands that
mattered and what each showed, the facts that you found, the problems that you met and how you solved them, and
exactly where the work stands."""

QUESTION = """You are taking over this task from someone else. Their account:

{summary}

The last thing that their terminal showed:

{screen}

Ask them at least five questions that the account leaves open. This is your only chance to ask."""

ANSWER = """{log}

That is the log of your work. You gave the person who takes it over this account:

{summary}

Answer each of their questions in full:

{questions}"""

RESUME = "Their answers:\n\n{answers}\n\nThey have now left. Carry on with the task from where they stopped."


@dataclass
class Conversation:
    task: int = 0  # how many messages come before the model's first
    overflowed: bool = False  # the last request was too long


conversations: dict[str, Conversation] = {}


def retry_if_too_long(reply: harness.ModelReply) -> None:
    state = conversations.setdefault(reply.conversation, Conversation())
    too_long = reply.error is not None and reply.error.kind == "too_long"
    state.overflowed = too_long and not state.overflowed  # a second error in a row goes to the agent
    if state.overflowed:
        reply.retry()


def shorten_history(request: harness.ModelRequest) -> None:
    state, messages = conversations.setdefault(request.conversation, Conversation()), request.messages
    if not state.task:
        state.task = next((i for i, m in enumerate(messages) if m.role == "assistant"), len(messages))
    work = messages[state.task :]
    if not work or not (state.overflowed or is_nearly_full(request) and len(render(work)) >= SHORTEST_LOG):
        return

    task = render(messages[: state.task])
    screen = next((m.tool_results[-1].output for m in reversed(work) if m.tool_results), "")
    try:
        replacement = hand_over(task, render(work), screen[-6000:])
    except harness.EffectError as error:
        request.note(f"no handover: {error}")
        if not state.overflowed:
            return
        replacement = [harness.user(f"The log of your work is lost. The terminal last showed:\n{screen[-1000:]}")]
    request.replace(state.task, len(messages), replacement)


def is_nearly_full(request: harness.ModelRequest) -> bool:
    # context_tokens does not count the results of the last reply's calls. A token is about four characters.
    unseen = len(render(request.messages[-1:])) // 4
    return 0 < request.context_window < request.context_tokens + unseen + FREE_TOKENS


def hand_over(task: str, log: str, screen: str) -> list[harness.Message]:
    summary, log = ask_about_log(SUMMARISE, task, log)
    question = QUESTION.format(summary=summary, screen=screen)
    questions = harness.ask(f"{task}\n\n{question}").strip() or "I have no questions."
    answers, _ = ask_about_log(ANSWER, task, log, summary=summary, questions=questions)
    return [harness.user(question), harness.assistant(questions), harness.user(RESUME.format(answers=answers))]


def ask_about_log(prompt: str, task: str, log: str, **fields: str) -> tuple[str, str]:
    """Return the answer, and the log as it was sent: without its middle, if the whole was too long."""
    cuts_left = 3
    while True:
        try:
            return harness.ask(prompt.format(log=f"{task}\n{log}", **fields)), log
        except harness.EffectError as error:
            if error.kind != "too_long" or not cuts_left:
                raise
        cuts_left -= 1
        keep = len(log) // 4
        log = f"{log[:keep]}\n[a part of the log is left out]\n{log[len(log) - keep :]}"


def render(messages: list[harness.Message]) -> str:
    """Write messages as plain text, which a side call takes without the agent's tools."""
    lines = []
    for message in messages:
        lines += [f"result: {result.output}" for result in message.tool_results]
        if message.text:
            lines.append(f"{message.role}: {message.text}")
        lines += [f"call: {call.name} {call.raw_arguments}" for call in message.tool_calls]
    return "\n".join(lines)
