"""Write a file so that it appears whole or not at all."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from unitrace.schema._errors import UsageError


def refuse_overwriting(path: str | os.PathLike[str], inputs: Iterable[Path]) -> None:
    """Raise UsageError if `path` is one of `inputs`, under any name."""
    for source in inputs:
        with suppress(OSError):
            if source.samefile(path):
                raise UsageError(f"{path}: the output would replace the input. Choose another name.")


@contextmanager
def atomic_output(path: str | os.PathLike[str], *, inputs: Iterable[Path] = ()) -> Iterator[BinaryIO]:
    """A file to write. It takes the name `path` only once the block has ended well and the data is on disk."""
    refuse_overwriting(path, inputs)
    given = Path(path)
    try:
        if given.is_dir():
            raise UsageError(f"{path}: the output is a directory. Name a file.")
        if given.exists() and not given.is_file():  # a pipe or a device must not be replaced
            with given.open("wb") as file:
                yield file
            return
        target = given.resolve()
        scratch = target.with_name(f".{secrets.token_hex(6)}.unitrace-partial")
        try:
            with scratch.open("xb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            scratch.replace(target)
        finally:
            with suppress(OSError):
                scratch.unlink()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise UsageError(
            f"{path}: cannot be written ({error.strerror or error}). Check that its folder exists and has room."
        ) from error
