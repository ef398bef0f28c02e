"""Bytes as text."""

# Left to choose among all, a detector takes a table with one accent for Thai or Cyrillic.
_ENCODINGS = (
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "cp1252",
    "latin-1",
)


def encoding_of(content: bytes) -> str:
    """The name of its codec. What is no text at all is called UTF-8."""
    import chardet

    found = chardet.detect(
        content,
        max_bytes=len(content) + 1,
        include_encodings=_ENCODINGS,
        prefer_superset=True,
        compat_names=False,
    )
    return found["encoding"] or "utf-8"


def decode_text(content: bytes) -> str:
    return content.decode(encoding_of(content), errors="replace")
