"""One writer to a folder at a time. A killed writer does not block the next."""

import contextlib
import threading
import time
import uuid
from collections.abc import Iterator

from dygrace_ray.errors import InputError
from dygrace_ray.storage.location import Location

LOCK_PREFIX = ".dygrace-lock"
HEARTBEAT_SECONDS = 1.0
LEASE_SECONDS = 15.0


def locked(folder: Location) -> contextlib.AbstractContextManager[None]:
    """Hold `folder`, or raise `InputError` if another process does."""
    return _file_lock(folder) if folder.is_local else _lease(folder)


def _busy(folder: Location) -> InputError:
    return InputError(f"Another dygrace command is writing {folder}. Wait for it, or choose another folder.")


@contextlib.contextmanager
def _file_lock(folder: Location) -> Iterator[None]:
    import filelock

    folder.make_folder()
    try:
        held = filelock.FileLock((folder / LOCK_PREFIX).path).acquire(blocking=False)
    except filelock.Timeout:
        raise _busy(folder) from None
    with held:
        yield


@contextlib.contextmanager
def _lease(folder: Location) -> Iterator[None]:
    """Object stores have no locks. Each writer announces itself with a file that it keeps changing.

    It then looks for others, so of two that start together at least one sees the other.
    """
    mine = folder / f"{LOCK_PREFIX}-{uuid.uuid4().hex}"
    done = threading.Event()

    def beat() -> None:
        while not done.wait(HEARTBEAT_SECONDS):
            mine.write_bytes(uuid.uuid4().bytes)

    def others() -> dict[str, bytes]:
        leases = (child for child in folder.children() if child.name.startswith(LOCK_PREFIX))
        return {lease.name: lease.read_bytes() for lease in leases if lease.name != mine.name}

    mine.write_bytes(b"")
    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        seen, deadline = others(), time.monotonic() + LEASE_SECONDS
        while seen and time.monotonic() < deadline:
            time.sleep(HEARTBEAT_SECONDS)
            if others() != seen:
                raise _busy(folder)
        for name in seen:
            (folder / name).remove()
        yield
    finally:
        done.set()
        heart.join()
        mine.remove()
