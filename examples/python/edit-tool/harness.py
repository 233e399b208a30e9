"""Gives the model a tool that shows a range of lines, and one that replaces an exact string.

A small change then needs neither sed nor a rewrite of the whole file. The idea is from the Darwin Gödel Machine.
"""

from cavesson import harness

harness.needs("files")

PAGE = 200  # lines
LONGEST = 1_000_000  # characters


@harness.tool
def view_file(path: str, first: int = 1, count: int = PAGE) -> str:
    """Show numbered lines of a text file.

    Args:
        path: Absolute, or from the folder that you started in.
        first: The first line to show. Lines count from 1.
        count: How many lines to show, up to 200.
    """
    if first < 1 or count < 1:
        raise harness.ToolError("first and count must be 1 or more")
    lines = read(path).split("\n")
    if not lines[-1]:
        lines.pop()
    page = lines[first - 1 : first - 1 + min(count, PAGE)]
    numbered = "".join(f"{number}\t{line}\n" for number, line in enumerate(page, first))
    return numbered or f"The file ends before line {first}."


@harness.tool
def replace_text(path: str, old: str, new: str) -> str:
    """Replace old with new in a text file.

    Args:
        path: Absolute, or from the folder that you started in.
        old: The file must hold this exactly once, white space included.
    """
    text = read(path)
    at = text.find(old)
    if not old or at < 0:
        raise harness.ToolError("the file does not hold old; view it, and copy the text exactly")
    if at != text.rfind(old):
        raise harness.ToolError("the file holds old more than once; add the lines around the one that you mean")
    try:
        harness.write_file(path, text.replace(old, new))
    except harness.EffectError as error:
        raise harness.ToolError(error.message) from error
    line = 1 + text.count("\n", 0, at)
    return f"Replaced at line {line}."


def read(path: str) -> str:
    try:
        text = harness.read_text(path)
    except harness.EffectError as error:
        raise harness.ToolError(error.message) from error
    if "\0" in text or len(text) > LONGEST:
        raise harness.ToolError("the file is binary or very long; use the shell")
    return text
