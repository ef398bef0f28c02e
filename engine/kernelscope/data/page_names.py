"""How a page of a file is named in messages."""

from pathlib import Path


def page_name(path: Path, page: int) -> str:
    return path.name if page == 1 else f"{path.name}, page {page}"
