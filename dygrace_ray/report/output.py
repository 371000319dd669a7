"""Guarding the user's files from a page or a picture that is written to the same name."""

from dygrace_ray.errors import InputError
from dygrace_ray.storage.location import Location

MAKER = "dygrace-ray"
PAGE_MARK = f'<meta name="generator" content="{MAKER}">'.encode()
PICTURE_MARK = f"tEXtSoftware\0{MAKER}".encode()


def claim(file: Location, mark: bytes, option: str) -> None:
    """Refuse a file that exists, unless it is empty or has `mark` in its first bytes."""
    if not file.exists():
        return
    if not file.is_file():
        raise InputError(f"{file} is not a file. Give {option} the name of a file.")
    with file.reading(), file.filesystem.open_input_file(file.path) as opened:
        start = opened.read(256)
    if start and mark not in start:
        raise InputError(
            f"{file} exists and was not written by this command, so it is left alone. Give {option} another name."
        )
