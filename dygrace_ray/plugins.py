"""Users' own code (oracles, encoders, decoders), in a form that reaches every worker."""

import hashlib
import importlib
import inspect
import sys
import types
import uuid
from annotationlib import Format
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dygrace_ray.errors import InputError

_loaded: dict[str, Any] = {}


@dataclass(frozen=True)
class Plugin:
    """An object named as `FILE.py:NAME` or `module:NAME`, or given directly through the Python API.

    A file's source travels with the plugin, so workers need no copy of the file.
    """

    name: str
    source: bytes | None = None
    value: Any = None
    token: str = ""

    @classmethod
    def of(cls, given: Any) -> Plugin:
        """Wrap a name or an object, without running any of the user's code."""
        if not isinstance(given, str):
            named = given if hasattr(given, "__qualname__") else type(given)
            return cls(f"{named.__module__}:{named.__qualname__}", value=given, token=uuid.uuid4().hex)
        where, _, attribute = given.rpartition(":")
        if not where or not attribute.isidentifier():
            raise InputError(f"{given!r} names no code. Write FILE.py:NAME or module:NAME.")
        if not where.endswith(".py"):
            return cls(given, token=given)
        path = Path(where).expanduser().resolve()
        if not path.is_file():
            raise InputError(f"{given}: there is no file {path}. Check the path.")
        source = path.read_bytes()
        token = hashlib.sha256(f"{path}:{attribute}".encode() + source).hexdigest()[:16]
        return cls(f"{path}:{attribute}", source, token=token)

    @property
    def digest(self) -> str:
        """Of the file's text, wherever the file is. Empty for a module or an object."""
        return "" if self.source is None else hashlib.sha256(self.source).hexdigest()[:24]

    def load(self) -> Any:
        """The object. Its file or module runs once per process."""
        if self.value is not None:
            return self.value
        if self.token not in _loaded:
            where, _, attribute = self.name.rpartition(":")
            try:
                module = importlib.import_module(where) if self.source is None else self._run_file(where)
            except (Exception, SystemExit) as error:
                raise InputError(f"{self.name} failed to load: {type(error).__name__}: {error}") from error
            if not hasattr(module, attribute):
                raise InputError(f"{where} defines no {attribute!r}. Check the name after the colon.")
            _loaded[self.token] = getattr(module, attribute)
        return _loaded[self.token]

    def _run_file(self, path: str) -> types.ModuleType:
        module = types.ModuleType(f"dygrace_plugin_{self.token}")
        module.__file__ = path
        sys.modules[module.__name__] = module
        # As under `python FILE.py`, its neighbours are found first, and so are the classes in its pickles.
        sys.path.insert(0, str(Path(path).parent))
        main, sys.modules["__main__"] = sys.modules["__main__"], module
        try:
            exec(compile(self.source or b"", path, "exec"), module.__dict__)
        finally:
            sys.modules["__main__"] = main
        return module


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Of a user's function or class, whose annotations may name what only a type checker imports."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters
