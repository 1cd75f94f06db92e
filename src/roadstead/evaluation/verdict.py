"""What a judge says about one case."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["yes", "no", "not_scored", "error"]


@dataclass(frozen=True)
class Verdict:
    """`not_scored` means that the judge cannot tell, `error` that it failed. Neither is a pass or a "no"."""

    status: Status
    rationale: str
    score: float | None = None
