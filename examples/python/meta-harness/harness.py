"""Behaves as the harness that Meta-Harness found for Terminal-Bench 2. Run it with --agent terminal.

That harness, by Stanford's IRIS lab, adds a snapshot of the environment to KRAFTON AI's Terminus-KIRA, which builds on
Harbor's Terminus-2. The behaviour is theirs; the code and the prompts are not. docs/reference/meta-harness.md lists
what is kept.
"""

from dataclasses import dataclass
from pathlib import Path

import handover
import terminal

from cavesson import harness

harness.needs("exec", "files", "model")

PROMPT = (Path(__file__).parent / "prompt.txt").read_text()
SNAPSHOT = (Path(__file__).parent / "snapshot.sh").read_text()

CHECKLIST = """Your work will be graded as it stands, and you cannot change it afterwards. This was the task:

{task}

Mark each of these as done or still to do:
- The work meets every requirement above.
- It would still be right with other numbers, sizes, file contents or settings.
- You have checked it as a test engineer would.
- You have checked it as someone in quality assurance would.
- You have checked it as the person who asked for it would.

If all are done, call task_complete again."""

MEDIA_TYPES = {".png": "png", ".jpg": "jpeg", ".jpeg": "jpeg", ".gif": "gif", ".webp": "webp"}
LARGEST_IMAGE = 15_000_000  # bytes; a side call may have 16 MiB
MOST_CUT_REPLIES = 3  # in a row


@dataclass
class Episode:
    task: str = ""
    last_text: str = ""
    cut_replies: int = 0  # in a row
    completions: int = 0  # the replies in a row that have called task_complete


episode = Episode()


@harness.on_start
def begin(start: harness.Start) -> None:
    episode.task = start.instruction
    if terminal.TOOL in start.tools:
        start.replace_system(PROMPT)
        start.hide_tool(terminal.TOOL)
        start.define_tool(terminal.execute_commands)
    else:  # any other agent keeps its own tools, and the prompt that explains them
        start.append_system(PROMPT)
    snapshot = harness.exec(SNAPSHOT, timeout=15)
    if snapshot.timed_out:
        start.note("the snapshot took too long, and is left out")
    else:
        start.append_task("The machine, as it is now:\n" + snapshot.output)


# In this order, so that a handover reads the history as the model wrote it.
harness.before_model(terminal.restore_calls)
harness.before_model(handover.shorten_history)
harness.after_model(handover.retry_if_too_long)


@harness.after_model
def read_reply(reply: harness.ModelReply) -> None:
    if reply.error is not None:
        return
    episode.cut_replies = episode.cut_replies + 1 if reply.finish == "length" else 0
    if episode.cut_replies > MOST_CUT_REPLIES:
        reply.end(episode.last_text)
    elif episode.cut_replies:
        reply.retry("Your reply was cut off, so none of it was run. Send a shorter one, with fewer commands.")
    else:
        episode.last_text = reply.text or episode.last_text
        completes = any(call.name == "task_complete" for call in reply.tool_calls)
        episode.completions = episode.completions + 1 if completes else 0
        # The commands of a reply run before its task_complete, wherever that stands.
        terminal.translate_calls(reply, sorted(reply.tool_calls, key=lambda call: call.name == "task_complete"))


@harness.tool
def task_complete(call: harness.ToolCall) -> str:
    """Say that the task is finished."""
    if episode.completions < 2:
        return CHECKLIST.format(task=episode.task)
    call.end(episode.last_text)
    return "The work goes to be graded."


@harness.on_stop
def ask_for_a_call(stop: harness.Stop) -> None:
    stop.continue_with("That reply called no tool. Go on with the task, or call task_complete if it is finished.")


@harness.tool
def image_read(file_path: str, image_read_instruction: str) -> str:
    """Have a model look at an image, and get its answer as text. For a text file, use a command such as cat.

    Args:
        file_path: The absolute path of a PNG, JPEG, GIF or WebP file.
        image_read_instruction: Exactly what you want to know about the image.
    """
    media_type = MEDIA_TYPES.get(Path(file_path).suffix.lower())
    if media_type is None:
        raise harness.ToolError(f"The name must end in one of {', '.join(MEDIA_TYPES)}. Convert the file to PNG first.")
    try:
        data = harness.read_file(file_path)
        if not 0 < len(data) <= LARGEST_IMAGE:
            raise harness.ToolError(f"The file has {len(data)} bytes, and an image may have 1 to {LARGEST_IMAGE}.")
        answer = harness.ask(image_read_instruction, images=[harness.Image(f"image/{media_type}", data)])
    except harness.EffectError as error:
        raise harness.ToolError(error.message) from error
    return f"About {file_path}:\n{answer}"
