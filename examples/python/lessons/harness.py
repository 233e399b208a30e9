"""Draws a lesson from each training episode that fell short, and gives later episodes those of similar tasks.

The idea is from Meta-Harness's memory systems. Run it with --learn episodes.
"""

import json
import re

from cavesson import harness

harness.needs("model")

NEAREST = 3

REQUEST = """An agent fell short on the task in the log below. Write one lesson, of at most two sentences, that would
help it on similar tasks. Do not give this task's answer."""


@harness.on_learn
def draw_lessons(learn: harness.Learn) -> None:
    """Add a line of JSON to the memory for each lesson, with its task."""
    memory = learn.memory
    for example in learn.examples:
        if example.episode is None or example.episode.reward >= 1:
            continue
        try:
            lesson = harness.ask(f"{REQUEST}\n\n{render(example.episode.messages)}")
        except harness.EffectError as error:
            learn.note(f"no lesson: {error}")
            continue
        line = json.dumps({"task": example.instruction[:600], "lesson": lesson.strip()[:400]}) + "\n"
        if len(memory) + len(line) <= learn.max_memory_bytes:  # json.dumps writes ASCII, so these are bytes
            memory += line
    learn.keep(memory)


@harness.on_start
def remind(start: harness.Start) -> None:
    wanted = words(start.instruction)
    entries = map(json.loads, start.memory.splitlines())
    scored = [(overlap(wanted, words(entry["task"])), entry["lesson"]) for entry in entries]
    nearest = [f"- {lesson}" for score, lesson in sorted(scored, reverse=True)[:NEAREST] if score > 0]
    if nearest:
        start.append_system("Lessons from similar tasks:\n" + "\n".join(nearest))


def render(messages: list[harness.Message]) -> str:
    """Write the end of a conversation, where things went wrong, as text."""
    lines = []
    for message in messages:
        if message.text:
            lines.append(f"{message.role}: {message.text}")
        lines += [f"ran: {call.command or f'{call.name} {call.raw_arguments}'}" for call in message.tool_calls]
        lines += [f"got: {result.output}" for result in message.tool_results]
    return "\n".join(lines)[-30_000:]


def words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))


def overlap(a: set[str], b: set[str]) -> float:
    return len(a & b) / max(len(a | b), 1)
