"""Results go to standard output. Errors, warnings and progress go to standard error."""

import io
import json
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from surefit.numerics.formatting import printable
from surefit.numerics.progress import listening


def command_line() -> str:
    return shlex.join(["surefit", *sys.argv[1:]])


def width() -> int:
    return min(max(shutil.get_terminal_size((100, 24)).columns, 40), 100)


def say(text: str, bold: bool = False) -> None:
    if bold and sys.stdout.isatty():
        from rich.console import Console

        Console().print(text, style="bold", markup=False, highlight=False, emoji=False)
    else:
        print(text)


def say_verbatim(text: str) -> None:
    """Exactly as it is, in UTF-8, into a file or a pipe, but harmless on a terminal."""
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    print("\n".join(map(printable, text.split("\n"))) if sys.stdout.isatty() else text)


def say_json(data: Any) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))


def fail(message: str) -> None:
    print(f"Error: {printable(message)}", file=sys.stderr)


def warn(entries: Iterable[Any]) -> None:
    sys.stdout.flush()
    for entry in entries:
        print(f"Warning: {printable(entry['message'])}", file=sys.stderr)


@cache
def _say_compiling() -> None:
    print("Compiling for this machine. It can take a minute, and happens once.", file=sys.stderr)


@contextmanager
def working(activity: str) -> Iterator[None]:
    """Show progress on a terminal."""
    from surefit.numerics.compilation import watching_compilation

    with ExitStack() as stack:
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.text import Text

            status = stack.enter_context(Console(stderr=True).status(Text(activity)))
            stack.enter_context(listening(lambda text: status.update(Text(text))))
        stack.enter_context(watching_compilation(_say_compiling))
        yield
