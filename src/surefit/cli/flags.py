"""The flag that stands for each of Python's arguments, for messages from the library."""

from typing import Any

from surefit.numerics.formatting import exact_percent, quoted

_FLAGS = {"groups": "group", "order": "time", "ignored": "ignore", "costs": "cost"}
_WORDS = {"decimal": {".": "point", ",": "comma"}}
_USERS_TEXT = ("groups", "order", "positive", "score", "sheet")  # and whatever comes in a list


def as_flag(name: str, value: Any) -> str:
    if name == "goal" and value is not None:
        return f"{as_flag(value.name, None)} {exact_percent(value.level)}"
    flag = "--" + _FLAGS.get(name, name).replace("_", "-")
    if value is None or value is True:
        return flag
    if value is False:
        return f"--no-{flag[2:]}"
    if isinstance(value, list):
        return " ".join(f"{flag} {quoted(each)}" for each in value)
    return (
        f"{flag} {quoted(value) if name in _USERS_TEXT else _WORDS.get(name, {}).get(value, value)}"
    )
