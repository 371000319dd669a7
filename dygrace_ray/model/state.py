"""A trained model as plain arrays, which the driver can hold, save and send without importing torch."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from dygrace_ray.errors import InputError
from dygrace_ray.model.calibration import Calibration
from dygrace_ray.model.cuts import Cuts
from dygrace_ray.model.encoding import Encoding, Range, Scale
from dygrace_ray.model.features import Vocabulary
from dygrace_ray.model.forest import Forest
from dygrace_ray.plugins import Plugin
from dygrace_ray.settings import Settings, Training
from dygrace_ray.storage.location import Location
from dygrace_ray.storage.manifest import Format

FORMAT = Format("model", 1)
TENSORS = "model.safetensors"
BUILT_IN = {"encoder": ("default", "paper"), "decoder": ("inner-product",)}
ENCODING_PARTS: dict[str, Any] = {"nodes": Scale, "graphs": Scale, "range": Range, "cuts": Cuts}

type Weights = dict[str, np.ndarray]


class Scores(NamedTuple):
    errors: np.ndarray  # (G, C) float32, positive and finite. The lowest in a row gives the class.
    novelty: np.ndarray  # (G,) float32: 0 inside the training data's range; above 1, do not trust the errors.
    support: np.ndarray  # (G,) float32: the forest's vote for that class, or 1 if there is no forest.


@dataclass(frozen=True)
class Architecture:
    """What every class's autoencoder is made of."""

    encoder: str | Plugin
    decoder: str | Plugin
    precision: bool  # Whether each graph's error is weighted by a learned precision.

    @classmethod
    def of(cls, settings: Settings) -> Architecture:
        encoder, decoder = (_part(role, getattr(settings, role)) for role in BUILT_IN)
        return cls(encoder, decoder, settings.training is Training.CONTRASTIVE)

    @property
    def is_default(self) -> bool:
        """Whether `fused` can run it."""
        return self == Architecture("default", "inner-product", True)


@dataclass(frozen=True, eq=False)
class Model:
    """One autoencoder per class, and the calibration of their errors."""

    classes: tuple[str, ...]
    architecture: Architecture
    encoding: Encoding
    weights: tuple[Weights, ...]
    calibration: Calibration
    forest: Forest | None  # None where cuts settle the labels, and for the paper's autoencoders.

    def probabilities(self, errors: np.ndarray) -> np.ndarray:
        """Each class's calibrated probability, (G, C) float64. The lowest error has the highest."""
        return self.calibration.probabilities(errors)

    def save(self, folder: Location) -> None:
        """Of the user's own encoder or decoder, the name and the weights are saved, but no code."""
        groups = {name: getattr(self.encoding, name)._asdict() for name in ENCODING_PARTS}
        groups |= {str(index): weights for index, weights in enumerate(self.weights)}
        groups["forest"] = self.forest._asdict() if self.forest else {}
        tensors = {f"{group}/{name}": array for group in groups for name, array in groups[group].items()}
        (folder / TENSORS).write_bytes(safetensors.numpy.save(tensors))
        parts = {role: getattr(self.architecture, role) for role in BUILT_IN}
        about = {
            "classes": self.classes,
            **{role: part if isinstance(part, str) else part.name for role, part in parts.items()},
            "precision": self.architecture.precision,
            "vocabulary": asdict(self.encoding.vocabulary),
            "calibration": self.calibration._asdict(),
        }
        FORMAT.write(folder, about)

    @classmethod
    def load(cls, folder: Location, settings: Settings | None = None) -> Model:
        """The user's own encoder and decoder come from `settings` if given, or else by their saved names."""
        about = FORMAT.read(folder)
        data = (folder / TENSORS).read_bytes()
        groups: dict[str, Weights] = {}
        with (folder / TENSORS).reading():
            try:
                tensors = safetensors.numpy.load(data)
            except safetensors.SafetensorError as error:
                raise ValueError(error) from error
        for key, array in tensors.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = array
        encoder, decoder = (
            _part(role, about[role] if settings is None else getattr(settings, role)) for role in BUILT_IN
        )
        vocabulary = Vocabulary(**{name: tuple(words) for name, words in about["vocabulary"].items()})
        offsets, sharpness, doubt = (about["calibration"][name] for name in Calibration._fields)
        return cls(
            tuple(about["classes"]),
            Architecture(encoder, decoder, about["precision"]),
            Encoding(vocabulary, **{name: kind(**groups[name]) for name, kind in ENCODING_PARTS.items()}),
            tuple(groups[str(index)] for index in range(len(about["classes"]))),
            Calibration(tuple(offsets), sharpness, doubt),
            Forest(**groups["forest"]) if "forest" in groups else None,
        )


def _part(role: str, given: object) -> str | Plugin:
    if isinstance(given, Plugin) or (isinstance(given, str) and given in BUILT_IN[role]):
        return given
    if isinstance(given, str) and ":" not in given:
        raise InputError(
            f"--{role} is {given!r}. Choose from: {', '.join(BUILT_IN[role])}, FILE.py:NAME, module:NAME."
        )
    return Plugin.of(given)
