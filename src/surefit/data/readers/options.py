"""What the user may say about a file, where the file itself leaves a doubt."""

from dataclasses import dataclass

CHUNK_CELLS = 200_000  # readers hand over about this many cells at a time


@dataclass(frozen=True)
class ReadOptions:
    separator: str | None = None
    encoding: str | None = None
    header_line: int | None = None  # 0 if the file has no header
    sheet: str | None = None
    expected: tuple[str, ...] = ()  # names that the header should hold
