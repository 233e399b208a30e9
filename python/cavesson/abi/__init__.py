"""The messages that pass between a host and a harness. Authors use `cavesson.harness` instead."""

from .messages_gen import *  # noqa: F403
