"""Connects to the Dask cluster that the user names."""

from collections.abc import Iterator
from contextlib import contextmanager

from surefit.numerics.errors import InputError

_PATIENCE = 10  # seconds


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. Install surefit with its extra, [cluster]."
        ) from None
    try:
        client = Client(address, timeout=_PATIENCE)
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one, or leave out --scheduler."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
        except TimeoutError:
            raise InputError(f"The scheduler at {address} has no workers. Start some.") from None
        with parallel_config(backend="dask"):
            yield
