"""Keeps both ends of a long output, since the first lines tell what ran and the last how it ended.

The idea is from mini-swe-agent and deepagents.
"""

from cavesson import harness

KEEP = 4000  # characters at each end


@harness.after_tool
def clip(result: harness.ToolResult) -> None:
    cut = len(result.output) - 2 * KEEP
    if cut > 0:
        head, tail = result.output[:KEEP], result.output[-KEEP:]
        result.replace(f"{head}\n[{cut} characters cut; use grep, head or tail to see them]\n{tail}")
