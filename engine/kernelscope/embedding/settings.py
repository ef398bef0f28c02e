"""What can be set for a map of a table."""

from dataclasses import dataclass

from kernelscope.core.settings import SEED, Choice, Described, Number, check_fields

METHODS = {"tsne": "t-SNE", "sne": "SNE", "eigenmaps": "Eigenmaps"}
PERPLEXITY = Number(
    "Perplexity",
    "About how many neighbours each row attends to; auto is 30, or 15 for SNE.",
    1.0,
    1000.0,
)
MAIN: Described = {
    "method": Choice(
        "Method", "t-SNE parts clusters. SNE and eigenmaps keep more of a smooth shape.", METHODS
    ),
    "perplexity": PERPLEXITY,
}
ADVANCED: Described = {
    "dimensions": Number("Dimensions", "Of the map.", 2, 3),
    "iterations": Number(
        "Iterations", "Steps of descent; auto is 750 for t-SNE and 500 for SNE.", 1, 100_000
    ),
    "seed": SEED,
}
DESCRIBED = {**MAIN, **ADVANCED}


@dataclass(frozen=True)
class EmbedSettings:
    method: str = "tsne"
    perplexity: float | None = None
    dimensions: int = 2
    iterations: int | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        check_fields(self, DESCRIBED)
