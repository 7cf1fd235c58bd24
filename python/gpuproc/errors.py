"""The failures of a job, one for each of the program's exit codes."""

from gpuproc.descriptions import keyword_of, with_keywords


class Error(Exception):
    """Any failure of gpuproc. `option` is the keyword to change, if there is one."""

    def __init__(self, message: str, option: str | None = None) -> None:
        super().__init__(message)
        self.option = option


class UsageError(Error):
    """A bad keyword, or one that does not fit the input."""


class InputError(Error):
    """Bad or unreadable input."""


class OutputError(Error):
    """The output cannot be written, or exists."""


class DeviceError(Error):
    """No such device or library, a failure of the device, or too little memory."""


def from_native(exit_code: int, message: str, option: str) -> Error:
    kind = {2: UsageError, 3: InputError, 4: OutputError, 5: DeviceError}.get(exit_code, Error)
    return kind(with_keywords(message), keyword_of(option) or None)
