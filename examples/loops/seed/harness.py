"""This harness steers a coding agent. As it stands, it changes nothing."""

# EVOLVE-BLOCK-START

from cavesson import harness


@harness.on_stop
def review(stop):
    """stop.continue_with(message) would send the agent back to work."""


# EVOLVE-BLOCK-END
