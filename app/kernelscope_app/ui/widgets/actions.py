"""Things that the user can do. Code knows each by its id, never by its title."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QAbstractButton, QWidget

from kernelscope_app.ui.widgets.basic import add_action


def always() -> bool:
    return True


@dataclass(frozen=True)
class Action:
    id: str
    title: str
    run: Callable[[], object]
    enabled: Callable[[], bool] = always
    keys: tuple[Any, ...] = ()


class Actions:
    """Some actions, and the menu entries and buttons that `refresh` enables for them."""

    def __init__(self) -> None:
        self._by_id: dict[str, Action] = {}
        self._controls: list[tuple[QAction | QAbstractButton, Action]] = []

    def add(self, action: Action, button: QAbstractButton | None = None) -> None:
        self._by_id[action.id] = action
        if button:
            button.clicked.connect(lambda: action.run())
            self._controls.append((button, action))

    def add_to_menu(self, menu: QWidget, actions: Iterable[Action | None]) -> list[QAction]:
        """None stands for a separator."""
        entries = []
        for action in actions:
            if action is None:
                separator = QAction(menu)
                separator.setSeparator(True)
                menu.addAction(separator)
                continue
            self._by_id[action.id] = action
            entries.append(add_action(menu, action.title, action.run, *action.keys))
            self._controls.append((entries[-1], action))
        return entries

    def is_enabled(self, action_id: str) -> bool:
        return action_id in self._by_id and self._by_id[action_id].enabled()

    def run(self, action_id: str) -> None:
        if self.is_enabled(action_id):
            self._by_id[action_id].run()

    def refresh(self) -> None:
        for control, action in self._controls:
            control.setEnabled(action.enabled())
