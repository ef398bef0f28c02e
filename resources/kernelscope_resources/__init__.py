"""The icon and the bundled samples. Their credits are in samples/CREDITS.md."""

from pathlib import Path

FOLDER = Path(__file__).parent
ICON = FOLDER / "icon.svg"
DESKTOP_ENTRY = FOLDER / "kernelscope.desktop"
TABLE_ICON = FOLDER / "table.svg"
SAMPLES_FOLDER = FOLDER / "samples"
MANIFOLDS = {
    "S-curve": SAMPLES_FOLDER / "s-curve.csv",
    "Swiss roll": SAMPLES_FOLDER / "swiss-roll.csv",
}
SAMPLES = {
    "Nuclei": SAMPLES_FOLDER / "nuclei.png",
    "Coffee": SAMPLES_FOLDER / "coffee.jpg",
    "Astronaut": SAMPLES_FOLDER / "astronaut.jpg",
    "Coins": SAMPLES_FOLDER / "coins.png",
    "Iris": SAMPLES_FOLDER / "iris.csv",
    "Tumours": SAMPLES_FOLDER / "tumours.csv",
    **MANIFOLDS,
}
