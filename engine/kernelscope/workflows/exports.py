"""What an operation can write. Flags, menus and dialogs are made from its list of these."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelscope.core.notices import Notice
from kernelscope.workflows.steps import Evaluator

Writer = Callable[[Path, Any, Evaluator], Iterable[Notice] | None]


@dataclass(frozen=True)
class Export:
    id: str
    write: Writer  # takes the path, the operation's plan, and what evaluates the plan's nodes
    suffix: str  # ends the file's name
    title: str
    help: str = ""
    needs: str = ""  # the field of the plan without which it cannot be written
    default: bool = False  # a command writes it unasked
    suggested: bool = False  # a dialog has it ticked at first

    def is_possible(self, plan: object) -> bool:
        return not self.needs or getattr(plan, self.needs) is not None

    def run(self, path: Path, plan: object, get: Evaluator) -> list[Notice]:
        return list(self.write(path, plan, get) or ())


def by_id(*exports: Export) -> dict[str, Export]:
    return {export.id: export for export in exports}
