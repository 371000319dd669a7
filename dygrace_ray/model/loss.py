"""The loss that sets the autoencoders against each other, in NumPy, so that the driver needs no torch."""

from typing import NamedTuple

import numpy as np

from dygrace_ray.model.calibration import SHARPNESS, softmin

OWN_CLASS = 0.1
LOOSE_ANCHOR, FIRM_ANCHOR = 0.0005, 0.25


class Loss(NamedTuple):
    """The mean over a batch of three terms.

    1. If `contrastive`, the cross-entropy of softmin(SHARPNESS × log error).
    2. OWN_CLASS × the log of the squared error in the graph's own autoencoder.
    3. An anchor × the squared distance of each log precision from 0. Where cuts settle the labels, the
       anchor is firm and lies at ∓(1 + depth) instead. The margin between the errors then says how deep in
       its class a graph lies, and the rest of their spread is reconstruction, which the drift test reads.
    """

    targets: np.ndarray  # (G,) class indices
    contrastive: bool = True
    depths: np.ndarray | None = None  # (G,) from 0 on a cut towards 1 far from all of them

    def gradient(self, outputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """On the members' (C, 2, len(rows)) outputs: log squared errors, and log precisions."""
        own = self.targets[rows] == np.arange(len(outputs))[:, None]
        pull = self.contrastive * SHARPNESS * (own - softmin(SHARPNESS * outputs.sum(axis=1).T).T)
        if self.depths is None:
            anchor = LOOSE_ANCHOR * outputs[:, 1]
        else:
            anchor = FIRM_ANCHOR * (outputs[:, 1] - np.where(own, -1, 1) * (1 + self.depths[rows]))
        return np.stack([pull + OWN_CLASS * own, pull + 2 * anchor], axis=1) / len(rows)
