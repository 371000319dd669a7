"""Ray's exceptions as the product's own."""

from typing import Any

import ray

from dygrace_ray.errors import DygraceError
from dygrace_ray.model.team import StateLost

RETRIES = 8  # of a task whose worker or node died


def fetch(references: Any) -> Any:
    """`ray.get`, raising a task's own error as if the task had run here."""
    try:
        return ray.get(references)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, DygraceError | StateLost):
            raise error.cause from None
        raise
    except ray.exceptions.RayActorError as error:
        raise StateLost(str(error)) from error
    except ray.exceptions.RayError as error:
        raise DygraceError(
            f"Ray could not finish a task: {str(error).splitlines()[0]} If memory ran out, give fewer --workers; "
            "if an oracle is in use, check that it does not end its process. Repeat the command to resume."
        ) from error
