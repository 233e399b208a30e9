"""An event loop for asyncio that needs no sockets and no threads."""

import asyncio
import time
from collections.abc import Callable
from typing import Any


class Loop(asyncio.BaseEventLoop):
    def __init__(self) -> None:
        super().__init__()
        self._selector = self

    def select(self, timeout: float | None) -> list[object]:
        """Is called when no task is ready. Only a timer can wake one."""
        if timeout is None:
            raise RuntimeError("every task waits for something that cannot happen")
        if timeout > 0:
            time.sleep(timeout)
        return []

    def _process_events(self, events: object) -> None:
        pass

    def _write_to_self(self) -> None:
        pass

    def run_in_executor[T](self, executor: object, func: Callable[..., T], *args: Any) -> asyncio.Future[T]:  # type: ignore[override]
        """Calls the function at once, so that asyncio.to_thread works."""
        future: asyncio.Future[T] = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:
            future.set_exception(error)
        return future


def install() -> None:
    asyncio.events._get_event_loop_policy()._loop_factory = Loop  # type: ignore[attr-defined]
