"""Any exception as a message for the user."""

import logging

from kernelscope.notices import InputError, Notice

log = logging.getLogger("kernelscope")
log.addHandler(logging.NullHandler())


def explain(error: Exception, subject: str) -> Notice:
    if isinstance(error, InputError):
        return error.notice
    if isinstance(error, MemoryError):
        text = f"Memory ran out on {subject}. Close other files, or use a smaller one."
        return Notice("error", "out-of-memory", text)
    log.error("Unexpected error on %s", subject, exc_info=error)
    text = (
        f"Something unexpected went wrong on {subject} ({type(error).__name__}: {error}). "
        "Please report it; KERNELSCOPE_DEBUG=1 prints the details."
    )
    return Notice("error", "unexpected", text)
