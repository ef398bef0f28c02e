"""What Learn says about a comparison and a sweep."""

from typing import TYPE_CHECKING

import numpy as np

from kernelscope.workflows.learn import Scores

if TYPE_CHECKING:
    from kernelscope.metric_learning.evaluation import Score

_PLAIN = "Euclidean"


def _error(score: "Score") -> float:
    return float(np.mean(score.errors))


def about_study(study: Scores | None) -> str:
    """Its best method, beside plain distance. Empty until there is a score."""
    ran = [score for score in study.scores if score.errors] if study else []
    if not ran:
        return ""
    plain = next((score for score in ran if score.name == _PLAIN), None)
    best = min(ran, key=_error)
    if plain and _error(plain) <= _error(best):
        return (
            f"Nothing beat plain distance, which is wrong on {_error(plain):.1%} of held-out rows."
        )
    name = best.name if best.size is None else f"{best.name} at size {best.size}"
    text = f"{name} did best: wrong on {_error(best):.1%} of held-out rows"
    return f"{text}; plain distance on {_error(plain):.1%}." if plain else f"{text}."
