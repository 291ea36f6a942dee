"""A Jupyter kernel in this Python, which can start work before its notebook is chosen."""

import ast
import builtins
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from queue import Empty
from typing import Any

import zmq
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

STOPPED = "Python was stopped while {}; is memory short?"


class Kernel(KernelManager):
    """Starts the running interpreter, whatever `python3` kernel the user has registered."""

    def __init__(self) -> None:
        super().__init__(
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            client_class="jupyter_client.asynchronous.AsyncKernelClient",  # as nbclient needs
        )
        self.transport_encryption = "auto" if zmq.has("curve") else "disabled"
        self.clients: list[Any] = []

    def client(self, **options: Any) -> Any:
        self.clients.append(super().client(**options))
        return self.clients[-1]

    def submit(self, expression: str, then: str = "") -> Callable[[], Any]:
        """Start to evaluate `expression`. Returns a function that waits for its plain value.

        The code in `then` runs next, and nothing waits for it.
        """
        client = self.blocking_client()
        self.clients.append(client)
        client.start_channels(iopub=False, stdin=False, hb=False, control=False)
        client.execute("", silent=True, user_expressions={"value": expression}, allow_stdin=False)
        client.execute(then, silent=True, allow_stdin=False, stop_on_error=False)

        def result() -> Any:
            while self.is_alive():
                try:
                    answer = client.get_shell_msg(timeout=0.2)["content"]["user_expressions"][
                        "value"
                    ]
                except Empty:
                    continue
                client.shell_channel.stop()
                if answer["status"] != "ok":
                    raise as_raised(answer["ename"], answer["evalue"], "reading the data")
                return ast.literal_eval(answer["data"]["text/plain"])
            raise OSError(STOPPED.format("reading the data"))

        return result


@contextmanager
def started(folder: Path) -> Iterator[Kernel]:
    """A kernel that works in `folder`, and ends with the block."""
    kernel = Kernel()
    kernel.start_kernel(cwd=str(folder), extra_arguments=["--HistoryManager.enabled=False"])
    try:
        yield kernel
    finally:
        for client in kernel.clients:
            client.stop_channels()
        kernel.shutdown_kernel(now=True)


def as_raised(name: str, message: str, place: str) -> Exception:
    """The kernel's complaint about its input, as the kind of error that it raised."""
    kind = getattr(builtins, name, ValueError)  # only the name comes back from the kernel
    for expected in (ValueError, TypeError, FileNotFoundError, OSError, MemoryError, ImportError):
        if issubclass(kind, expected):
            return expected(message or f"{place} stopped with {name}")
    return RuntimeError(f"{place}: {name}: {message}")
