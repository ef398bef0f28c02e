"""What can be set for a map of a table."""

from kernelscope.core.setting_kinds import Choice, Number
from kernelscope.core.settings import MAIN, Settings, seed_setting, setting

METHODS = {"tsne": "t-SNE", "sne": "SNE", "eigenmaps": "Eigenmaps"}
MAX_PERPLEXITY = 1000.0


class EmbedSettings(Settings):
    method: str = setting(
        "tsne",
        Choice(METHODS),
        title="Method",
        help="t-SNE parts clusters. SNE and eigenmaps keep more of a smooth shape.",
        group=MAIN,
    )
    perplexity: float | None = setting(
        None,
        Number(1.0, MAX_PERPLEXITY),
        title="Perplexity",
        help="About how many neighbours each row attends to; auto is 30, or 15 for SNE.",
        group=MAIN,
    )
    dimensions: int = setting(2, Number(2, 3), title="Dimensions", help="Of the map.")
    iterations: int | None = setting(
        None,
        Number(1, 100_000),
        title="Iterations",
        help="Steps of descent; auto is 750 for t-SNE and 500 for SNE.",
    )
    seed: int = seed_setting()
