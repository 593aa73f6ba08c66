"""Results go to standard output. Errors, warnings and progress go to standard error."""

import io
import json
import shlex
import shutil
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

from surefit.numerics.errors import DataWarning
from surefit.numerics.formatting import printable
from surefit.numerics.progress import listening

if TYPE_CHECKING:
    from surefit.numerics.results import Finding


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
    from surefit.numerics.results import jsonable

    print(json.dumps(jsonable(data), indent=2, allow_nan=False))


def fail(message: str) -> None:
    print(f"Error: {printable(message)}", file=sys.stderr)


def warn(entries: Iterable[Any]) -> None:
    sys.stdout.flush()
    for entry in entries:
        print(f"Warning: {printable(entry.message)}", file=sys.stderr)


@cache
def _say_compiling() -> None:
    print("Compiling for this machine. It can take a minute, and happens once.", file=sys.stderr)


@contextmanager
def working(activity: str) -> Iterator[None]:
    """Show progress on a terminal."""
    from surefit.numerics.startup import watching_compilation

    with ExitStack() as stack:
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.text import Text

            status = stack.enter_context(Console(stderr=True).status(Text(activity)))
            stack.enter_context(listening(lambda text: status.update(Text(text))))
        stack.enter_context(watching_compilation(_say_compiling))
        yield


@contextmanager
def collecting() -> Iterator[Callable[[], list["Finding"]]]:
    """Yields a function that gives each warning raised so far, once."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", DataWarning)
        yield lambda: _as_findings([entry.message for entry in caught])


def _as_findings(raised: list[Any]) -> list["Finding"]:
    from surefit.data.columns import UnseenCategoryWarning
    from surefit.numerics.results import Finding

    unseen: dict[tuple[str, bool], Counter[str]] = {}
    codes = {}
    for warning in raised:
        if isinstance(warning, UnseenCategoryWarning):
            unseen.setdefault((warning.column, warning.pooled), Counter()).update(warning.counts)
        else:
            codes[str(warning)] = "reading" if isinstance(warning, DataWarning) else "computing"
    for (column, pooled), counts in unseen.items():
        codes[str(UnseenCategoryWarning(column, counts, pooled))] = "unseen_category"
    return [Finding(code, message) for message, code in codes.items()]
