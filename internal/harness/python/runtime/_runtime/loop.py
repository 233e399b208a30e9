"""An event loop for asyncio that needs no sockets and no threads."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from . import folder


class Loop(asyncio.BaseEventLoop):
    def __init__(self) -> None:
        super().__init__()
        self._selector = self

    def select(self, timeout: float | None) -> list[object]:
        """Is called when no task is ready. Only a timer can wake one."""
        if timeout is None:
            raise RuntimeError(
                f"every task waits for something that cannot happen{self.waiting_at()}; "
                "nothing runs between hooks, so remove that wait"
            )
        if timeout > 0:
            time.sleep(timeout)
        return []

    def waiting_at(self) -> str:
        frames = [frame for task in asyncio.all_tasks(self) for frame in task.get_stack()]
        own = [frame for frame in frames if folder.is_authors(frame.f_code.co_filename)]
        places = sorted({f"{folder.relative(frame.f_code.co_filename)}:{frame.f_lineno}" for frame in own})
        return ", at " + " and ".join(places[:3]) if places else ""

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
