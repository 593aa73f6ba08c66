"""A PostgreSQL server of the tests' own, which listens only on a socket in a temporary folder."""

import io
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

_TYPES = {"f": "double precision", "i": "bigint", "b": "boolean", "M": "timestamp"}


def programs():
    """The folder of its programs, or None."""
    found = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    return next((Path(path).resolve().parent for path in found if path), None)


@contextmanager
def server():
    """Yields a function that runs a query on a frame, as the table `data`."""
    user = "postgres" if os.geteuid() == 0 else None  # it will not run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(name, *arguments, text=None):
            command = [programs() / name, *arguments]
            done = subprocess.run(command, input=text, user=user, cwd=folder, capture_output=True)
            assert done.returncode == 0, done.stderr.decode()[:2000]
            return done.stdout

        def added_columns(query, X):
            kinds = ", ".join(
                f'"{k}" {_TYPES.get(cells.dtype.kind, "text")}' for k, cells in X.items()
            )
            script = (
                f"SET jit = off; CREATE TEMP TABLE data ({kinds});\nCOPY data FROM STDIN CSV;\n"
                f"{X.to_csv(index=False, header=False)}\\.\n{query};"
            )
            options = "-h", folder, "-d", "postgres", "-qX", "--csv", "-v", "ON_ERROR_STOP=1"
            answer = io.BytesIO(run("psql", *options, text=script.encode()))
            return pd.read_csv(answer, true_values=["t"], false_values=["f"]).iloc[
                :, X.shape[1] + 1 :
            ]

        run("initdb", "-D", "db", "--no-sync", "-A", "trust", "-E", "UTF8", "--no-locale")
        settings = f"-c listen_addresses='' -c fsync=off -k {folder}"
        run("pg_ctl", "-D", "db", "-l", "log", "-o", settings, "-w", "start")
        try:
            yield added_columns
        finally:
            run("pg_ctl", "-D", "db", "-m", "immediate", "stop")
