"""The decorators for all compiled code.

numba's cache misses a change in another file, so a call into one needs `compiled_with`.

What a first run pays for is, in order: functions that call others, as numba optimises each callee
again in every caller; reference counts; and each NumPy function used. So a large call graph has a
`lean` root and `inner` callees, and its Python caller allocates the arrays.
"""

import zlib
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba.core import codegen, compiler, cpu_options, event, registry
from numba.extending import intrinsic, lower_builtin, type_callable

from surefit.numerics.startup import watchers
from surefit.numerics.threads import stop_if_cancelled

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. NaN and infinity keep their meaning.
_VECTOR_MATH = {"nsz", "contract", "reassoc"}
_FUSED_MATH = {"contract"}


def _jit(function: Function, **options: Any) -> Function:
    options.update(nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # nowhere to keep compiled code
        return numba.njit(function, **options)


def compiled(function: Function) -> Function:
    """Compile on first use, with arithmetic exactly as written. Calls release the GIL."""
    return _jit(function)


def vectorised(function: Function) -> Function:
    """Like `compiled`, but free to reorder floating-point arithmetic."""
    return _jit(function, fastmath=_VECTOR_MATH)


def lean(function: Function) -> Function:
    """Like `compiled`, in half the time, for code that neither makes nor returns an array."""
    return _jit(function, _nrt=False)


def lean_vectorised(function: Function) -> Function:
    """Both `lean` and `vectorised`."""
    return _jit(function, _nrt=False, fastmath=_VECTOR_MATH)


@intrinsic
def widest_vectors(_: Any) -> Any:
    """LLVM stops at 256 bits unless the function that calls this says otherwise."""

    def mark(context: Any, builder: Any, *_: Any) -> Any:
        set.add(builder.function.attributes, '"prefer-vector-width"="512"')
        return context.get_dummy_value()

    return numba.types.void(), mark


@intrinsic
def fused(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c in single precision, with one rounding on any processor that has the means."""

    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(single := ir.FloatType(), [single] * 3)
        return builder.call(
            builder.module.declare_intrinsic("llvm.fmuladd", [single], kind), arguments
        )

    return numba.float32(*[numba.float32] * 3), emit


def compiled_with(*modules: ModuleType) -> Callable[[Function], Function]:
    """Like `lean`, for a caller of these modules. Their text names its cache entry."""
    digest = zlib.crc32(b"".join(Path(module.__file__ or "").read_bytes() for module in modules))

    def decorate(function: Function) -> Function:
        function.__qualname__ += f"_{digest:x}"
        return lean(function)

    return decorate


class _Unoptimised(codegen.JITCodeLibrary):
    """Code that is only ever linked into a caller, and optimised there."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._final_module.data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def inner(function: Function, math: set[str] | None = None) -> Function:
    """Let `lean` code call this function. Called from Python, it stays slow Python."""
    target = registry.cpu_target

    @cache
    def lowered(*kinds: Any) -> Any:
        flags, context = compiler.Flags(), target.target_context
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.nrt, flags.error_model = False, "numpy"
        flags.fastmath = cpu_options.FastMathOptions(math or False)
        library = _Unoptimised(context.codegen(), function.__name__)
        return compiler.compile_extra(
            target.typing_context, context, function, kinds, None, flags, {}, library
        )

    @wraps(function)
    def signature(*kinds: Any) -> Any:
        return lowered(*map(numba.types.unliteral, kinds)).signature

    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        callee = lowered(*signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, signature, arguments)

    type_callable(function)(lambda _: signature)
    lower_builtin(function, numba.types.VarArg(numba.types.Any))(call)
    return function


def inner_fused(function: Function) -> Function:
    """Like `inner`, but free to fuse a multiplication with an addition."""
    return inner(function, _FUSED_MATH)


class _OnStart(event.Listener):
    def __init__(self, act: Callable[[], object]) -> None:
        self._act = act

    def on_start(self, _: Any) -> None:
        self._act()

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:run_pass", _OnStart(stop_if_cancelled))  # other threads compile too


event.register("numba:compile", _OnStart(lambda: [notify() for notify in watchers]))
