"""Tests a harness with pytest. Each `Harness` is a fresh instance of the real WebAssembly module, under a run's limits.

    from cavesson.testing import Harness

    def test_guard():
        assert Harness().shell("rm -rf /").denied

The harness's source never runs in the test's process, so do not import it. A harness in any language will do.
"""

from ._effects import run_in
from ._events import Reply, Request, Started, Verdict, bash, exchange, tool
from ._harness import Harness
from ._server import Fault

__all__ = ["Fault", "Harness", "Reply", "Request", "Started", "Verdict", "bash", "exchange", "run_in", "tool"]
