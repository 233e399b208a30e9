"""Evolves a harness with another library's loop: cavesson.adapters.gepa, .openevolve or .shinka.

Each module needs its library installed, and has a function `optimize`. The seed is one source file, whose language
the proposals keep to. None of them touches the test split.
"""

from cavesson.client import Client, Language

OBJECTIVE = "Improve this harness, so that the coding agent that it steers solves more tasks."


def background(client: Client, language: Language) -> str:
    """Returns what a proposer must know to write a harness: its form, and the SDK's reference."""
    return f"The harness is one {language.title()} file, written with this SDK.\n\n{client.sdk_reference(language)}"
