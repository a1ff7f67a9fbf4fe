"""Writing files so that a failure harms nothing."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from rulegen.errors import RulegenError

FilePath = str | os.PathLike[str]


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Yield a stream whose bytes take the place of `path` only if the block succeeds."""
    if os.path.exists(path) and not os.path.isfile(path):
        with open(path, "wb") as device:  # such as /dev/null, which must not be replaced
            yield device
        return
    final = Path(path).resolve()
    if final.exists() and not os.access(final, os.W_OK):
        raise RulegenError(f"{path}: cannot write: the file is read-only.")
    draft = final.with_name(f".rulegen-{os.urandom(6).hex()}.tmp")
    try:
        stream = open(draft, "xb")  # noqa: SIM115
    except OSError as error:
        raise RulegenError(f"{path}: cannot write: {error.strerror}") from error
    try:
        with stream:
            if final.exists():
                shutil.copymode(final, draft)
            yield stream
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: FilePath, text: str) -> None:
    with replacing(path) as stream:
        stream.write(text.encode())
