"""The files that OpenEvolve and ShinkaEvolve run, in other processes, to score a candidate.

They have a folder of their own because it goes on sys.path, where the adapters would hide the libraries of their names.
"""

import json
from pathlib import Path

from cavesson.client import Client, Result, Source, language_of

OPENEVOLVE = str(Path(__file__).with_name("cavesson_openevolve.py"))
SHINKA = str(Path(__file__).with_name("cavesson_shinka.py"))

# Both libraries need a limit on an evaluation's time. This one is never meant to be reached.
TIMEOUT_HOURS = 30 * 24


def settings_of(client: Client) -> str:
    """Returns a client's settings as the text that evaluate takes."""
    return json.dumps({name: words for name, words in client.settings.items() if words})


def evaluate(program: str, settings: str) -> Result:
    """Scores a file on the training split."""
    file = Path(program)
    # As text, it has the same name in every call, and not that of the library's temporary file.
    source = Source(file.read_text(encoding="utf-8-sig"), language_of(file))
    return Client(**json.loads(settings)).evaluate(source, split="train")
