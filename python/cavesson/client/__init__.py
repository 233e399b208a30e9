"""Scores harnesses with `cavesson eval`. A candidate is only ever written to a file: never imported or run here.

client = Client(tasks="examples/tasks", model="openai/gpt-6-luna", out="evals", max_cost=50)
result = client.evaluate(Path("guard"), split="train")
print(result.score, result.feedback)
"""

from cavesson.client._candidate import Candidate, Language, Source, language_of
from cavesson.client._client import Client, Setting, Split, Task
from cavesson.client._result import EvaluationError, Origin, Outcome, Result, Trial, Usage

__all__ = [
    "Candidate",
    "Client",
    "EvaluationError",
    "Language",
    "Origin",
    "Outcome",
    "Result",
    "Setting",
    "Source",
    "Split",
    "Task",
    "Trial",
    "Usage",
    "language_of",
]
