"""The icon and the bundled samples. Their credits are in samples/CREDITS.md."""

from pathlib import Path

FOLDER = Path(__file__).parent
ICON = FOLDER / "icon.svg"
DESKTOP_ENTRY = FOLDER / "kernelscope.desktop"
TABLE_ICON = FOLDER / "table.svg"
MANIFOLDS = {
    "S-curve": FOLDER / "samples" / "s-curve.csv",
    "Swiss roll": FOLDER / "samples" / "swiss-roll.csv",
}
SAMPLES = {
    "Nuclei": FOLDER / "samples" / "nuclei.png",
    "Coffee": FOLDER / "samples" / "coffee.jpg",
    "Astronaut": FOLDER / "samples" / "astronaut.jpg",
    "Coins": FOLDER / "samples" / "coins.png",
    "Iris": FOLDER / "samples" / "iris.csv",
    "Tumours": FOLDER / "samples" / "tumours.csv",
    **MANIFOLDS,
}
