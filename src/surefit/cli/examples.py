"""surefit examples"""

from importlib.metadata import files
from pathlib import Path

from surefit.cli import console
from surefit.numerics.files import replacing


def examples() -> None:
    """Copy the manual's example tables to the folder `examples`. No file there is replaced."""
    folder = Path("examples")
    folder.mkdir(exist_ok=True)
    shipped = [file for file in files("surefit") or () if file.parent.name == "surefit_examples"]
    for file in shipped:
        if not (folder / file.name).exists():
            with replacing(folder / file.name) as stream:
                stream.write(file.read_binary())
    console.say(f"{folder} holds {', '.join(sorted(file.name for file in shipped))}")
