"""How a table is read and scaled. Importing this loads no parser."""

from kernelscope.core.settings import Choice, Described

MAX_CELLS = 200_000_000
ROLES = {
    "feature": "Measured and compared",
    "label": "The class of each row",
    "id": "Names the row; kept in exports",
    "group": "Rows of one group stay on one side of a split",
    "ignored": "Left out",
}
SCALING = Choice(
    "Scaling",
    "How the columns are brought to a like size before distances are taken.",
    {"range": "To −1 … 1", "standard": "Mean 0, spread 1", "none": "None"},
)
READING: Described = {
    "header": Choice(
        "Header",
        "Whether the first row names the columns.",
        {"auto": "Guess", "yes": "Yes", "no": "No"},
    ),
    "decimal": Choice(
        "Decimals",
        "The mark between a number's whole part and its fraction.",
        {"auto": "Guess", "point": "Point", "comma": "Comma"},
    ),
}
