"""Errors meant for users: each is one sentence that names the cause and says what to do."""


class SpanwatchError(Exception):
    """The base of every error that a user can put right."""


class InputError(SpanwatchError, ValueError):
    """A file, an array or a table cannot be used as it is."""


class ChannelError(InputError):
    """A recording's channels or units are not those of the others."""


class SettingError(SpanwatchError, ValueError):
    """An option or a setting has a value that is not allowed."""


class ModelFileError(SpanwatchError):
    """A model cannot be saved or loaded."""
