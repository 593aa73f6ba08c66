"""The one error and the one warning that surefit raises about a user's input."""


class InputError(ValueError):
    """Input that surefit cannot use. The message names the cause and the fix."""


class DataWarning(UserWarning):
    """Input that surefit used, but that the user should look at."""
