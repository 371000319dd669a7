"""Spending a snapshot's oracle budget, and comparing the model with every label that the snapshot then has."""

from dataclasses import dataclass

import numpy as np

from dygrace_ray.errors import InputError
from dygrace_ray.model.state import Model
from dygrace_ray.pipeline.assessment import Assessment
from dygrace_ray.pipeline.context import Context
from dygrace_ray.pipeline.drift import SIGNIFICANCE
from dygrace_ray.pipeline.labels import Known, ask

USUAL_MISTAKES = 0.02  # An audit allows for this share, however sure the model is.


@dataclass(frozen=True)
class Audit:
    audited: int = (
        0  # stored labels and random questions; the least certain graphs would understate the agreement
    )
    agreement: float | None = None  # on those
    mistaken: float = 0.0  # the share of all labels that the model had wrong
    failed: bool = False


def run_audit(
    context: Context, model: Model, assessment: Assessment, known: Known, rng: np.random.Generator
) -> Audit:
    """Adds the oracle's answers to `known`."""
    audited, budget = known.labelled, _budget(context, known)
    if budget:
        asked = assessment.worth_labelling(budget, rng)
        audited[asked if budget >= np.sum(~audited) else asked[: (budget + 1) // 2]] = True
        ask(context, known, asked, sorted({*model.classes, *known.names}))
    if not audited.any():
        return Audit()
    labelled = known.labelled
    errors, classes = assessment.errors[labelled], known.among(model.classes)[labelled]
    right, audited = errors.argmin(1) == classes, audited[labelled]
    probabilities = model.probabilities(errors)
    failed = too_many_mistakes(probabilities, classes) or too_many_mistakes(
        probabilities[audited], classes[audited]
    )
    return Audit(int(audited.sum()), float(right[audited].mean()), float(1 - right.mean()), failed)


def too_many_mistakes(probabilities: np.ndarray, classes: np.ndarray) -> bool:
    """Whether labels contradict the model far more often than its own `probabilities` allow."""
    from scipy.stats import poisson

    mistakes = int(np.sum(probabilities.argmax(1) != classes))
    expected = np.maximum(1 - probabilities.max(1), USUAL_MISTAKES).sum()
    return bool(mistakes >= 2 * expected and poisson.sf(mistakes - 1, expected) < SIGNIFICANCE)


def _budget(context: Context, known: Known) -> int:
    settings = context.settings
    if not settings.verify:
        return settings.budget if context.oracle else 0
    needed = int(np.sum(~known.labelled))
    if settings.oracle_budget is not None and needed > settings.oracle_budget:
        raise InputError(
            f"--verify needs {needed} oracle calls in snapshot {known.snapshot.name}, and --oracle-budget is "
            f"{settings.oracle_budget}. Raise the budget or leave it out."
        )
    return needed
