"""Names a command's files and saves them, so that nobody's work is lost."""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from surefit.cli import console
from surefit.numerics.errors import InputError
from surefit.numerics.files import replacing
from surefit.numerics.formatting import printable

# How each kind of file that surefit writes begins.
_OURS = {
    ".surefit": rb"PK\x03\x04.{26}model\.json",
    ".html": rb"<!doctype html>.*default-src 'none'; style-src .*<title>Certificate: ",
    ".sql": rb"-- A surefit model",
    ".onnx": rb"\x08.\x12\x07surefit",
}


def default_output(source: str, suffix: str) -> Path:
    """The source's name with another ending, in the current folder."""
    unpacked = re.sub(r"\.(?:gz|bz2|xz|zst)$", "", source)
    return unclaimed(Path(("model" if source == "-" else Path(unpacked).stem) + suffix))


def unclaimed(path: Path) -> Path:
    """This name or, if a file that surefit did not write has it, the like with a number."""
    return next(each for each in _numbered(path) if not each.exists() or _is_ours(each))


def _numbered(path: Path) -> Iterator[Path]:
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in count(2))


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.match(_OURS[path.suffix], file.read(1000), re.DOTALL))


@dataclass
class Files:
    """What a command has written."""

    saved: list[Path] = field(default_factory=list)
    replaced: list[Path] = field(default_factory=list)
    kept: Path | None = None
    failure: InputError | None = None

    def write(self, path: Path, content: bytes) -> None:
        done = self.replaced if path.is_file() else self.saved
        with replacing(path) as stream:
            stream.write(content)
        done.append(path)

    def write_model(self, path: Path, content: bytes, passes: bool) -> None:
        """One that fails its gate leaves the last good one beside it."""
        if not passes and path.is_file() and path.read_bytes() != content and _met_its_goal(path):
            names = _numbered(path.with_stem(f"{path.stem}.previous"))
            self.kept = next(name for name in names if not name.exists())
            with replacing(self.kept, like=path) as stream:
                stream.write(path.read_bytes())
        self.write(path, content)

    def write_report(self, path: Path, content: bytes) -> None:
        """After a model is saved, a failure waits until its certificate has been printed."""
        try:
            self.write(path, content)
        except InputError as error:
            if not (models := self.saved + self.replaced):
                raise
            self.failure = InputError(f"{error} The model is saved, in {models[0]}.")

    def lines(self) -> list[str]:
        done = {"Saved": self.saved, "Replaced": self.replaced}
        return [f"{k} {' and '.join(map(printable, paths))}" for k, paths in done.items() if paths]

    def tell(self, as_json: bool) -> None:
        if not as_json and (lines := self.lines()):
            console.say("\n" + "\n".join(lines))
        if self.kept:
            stream = sys.stderr if as_json else sys.stdout
            print(f"Kept the earlier model as {printable(self.kept)}", file=stream)


def _met_its_goal(path: Path) -> bool:
    """A file that does not say is given the benefit of the doubt."""
    from surefit.api.files import load

    try:
        certificate = getattr(load(path), "certificate_", None)
    except InputError:
        return True
    return not (certificate and certificate.goal) or certificate.goal.met
