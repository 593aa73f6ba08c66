"""The commands, and how each way of ending is reported."""

import sys
import threading
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError

import surefit
from surefit.cli import console, process
from surefit.cli.bound import bound
from surefit.cli.certify import certify, monitor
from surefit.cli.fit import examples, fit
from surefit.cli.lab import lab
from surefit.cli.options import as_flag
from surefit.cli.plan import audit, plan
from surefit.cli.predict import predict
from surefit.cli.show import export, show
from surefit.numerics.arguments import spelling_arguments
from surefit.numerics.errors import InputError

app = App(
    name="surefit",
    help=surefit.__doc__,
    version=surefit.__version__,
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
_COMMANDS: tuple[Callable[..., object], ...] = (
    fit,
    predict,
    certify,
    monitor,
    show,
    export,
    plan,
    bound,
    audit,
    examples,
)
for _order, _command in enumerate(_COMMANDS):
    app.command(_command, sort_key=_order)
lab.sort_key = len(_COMMANDS)
app.command(lab)


def run(arguments: Sequence[str] | None) -> int:
    if arguments is None and threading.current_thread() is threading.main_thread():
        process.take_over()
    with process.guarding(), spelling_arguments(as_flag):
        return _run(arguments)


def _run(arguments: Sequence[str] | None) -> int:
    try:
        with process.interruptible():
            status = app(arguments, exit_on_error=False, print_error=False)
            sys.stdout.flush()
    except CycloptsError as error:
        console.fail(f"{_cause(error)} See --help.")
        return 2
    except InputError as error:
        console.fail(str(error))
        return 2
    except MemoryError:
        console.fail("Out of memory. Use fewer rows or columns.")
        return 2
    except process.Terminated as ending:
        console.fail("Terminated.")
        return ending.status
    except BrokenPipeError:  # --out named a pipe, and its reader left
        return 0
    except OSError as error:  # as when the folder for temporary files is full
        console.fail(f"Cannot go on: {error}. Check the disk's space and permissions.")
        return 2
    return status or 0


def _cause(error: CycloptsError) -> str:
    arguments = getattr(error, "argument_collection", None) or filter(None, [error.argument])
    taken = (token for argument in arguments for token in argument.tokens)
    flags = [token.value for token in taken if not token.keyword and token.value.startswith("--")]
    return f"Unknown option: {flags[0]}." if flags else " ".join(str(error).split())
