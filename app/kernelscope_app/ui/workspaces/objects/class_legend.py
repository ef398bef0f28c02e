"""A line under the heading: each class with its colour and its counts."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QLabel, QWidget

from kernelscope_app.state.operations.objects.classes import ObjectClasses
from kernelscope_app.state.selection import Place
from kernelscope_app.ui.widgets.basic import STRETCH, label, panel, row, swatch, tip

_MOST_LISTED = 6
_MOST_LETTERS = 16  # of a name
_SWATCH_SIDE = 12


class ClassLegend(QWidget):
    toggled = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.drawn = QCheckBox("Classes")
        self.drawn.setChecked(True)
        self.drawn.setToolTip(tip("Colour each object by the class that Embed gives it (K)"))
        self.drawn.setShortcut("K")
        self.drawn.clicked.connect(self.toggled)
        self._entries = [(QLabel(), label()) for _ in range(_MOST_LISTED)]
        self._panels = [panel(row(*entry, spacing=4)) for entry in self._entries]
        self._more = label(role="muted")
        line = row(self.drawn, *self._panels, self._more, STRETCH, spacing=12)
        line.setContentsMargins(8, 4, 4, 0)
        self.setLayout(line)
        self.setMinimumWidth(1)  # long names must not widen the window
        self.hide()

    def show_classes(self, classes: ObjectClasses | None, places: list[Place]) -> None:
        from kernelscope.render.colouring import hex_colour

        self.setVisible(classes is not None)
        if classes is None:
            return
        here = classes.members_in(places) if classes.members.keys() - places else None
        counts = [
            f"{count:,} ({len(here[code]):,} here)" if here else f"{count:,}"
            for code, count in enumerate(classes.counts)
        ]
        for code, (colour, text) in enumerate(self._entries):
            self._panels[code].setVisible(code < len(counts))
            if code < len(counts):
                name = classes.names[code]
                short = name if len(name) <= _MOST_LETTERS else f"{name[:_MOST_LETTERS]}…"
                colour.setPixmap(swatch(hex_colour(classes.colours[code])).pixmap(_SWATCH_SIDE))
                text.setText(f"{short}: {counts[code]}")
        unlisted = len(counts) - _MOST_LISTED
        self._more.setText(f"and {unlisted} more" if unlisted > 0 else "")
        lines = (f"{name}: {count}" for name, count in zip(classes.names, counts, strict=True))
        self.setToolTip(tip("\n".join(lines)))
