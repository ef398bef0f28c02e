"""The image whose regions a table's rows are, with the selected ones lit."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import kernelscope as ks
from kernelscope_app.ui.shell.workspace import Workspace
from kernelscope_app.ui.viewer.image_view import ImageView

if TYPE_CHECKING:
    from kernelscope.render.pyramid import Pyramid, Viewport

SECTION = "Link"


class LinkedImage(ImageView):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace, self._link = workspace, dict[str, Any]()
        self._source: tuple[Pyramid, NDArray] | None = None
        self._rows = np.empty(0, int)
        self.hide()

    def follow_link(self, link: Mapping[str, Any]) -> None:
        files = self._workspace.services.document.files
        path = next((file.path for file in files if file.id == link.get("image")), None)
        if self._link == (wanted := {**link, "path": path} if path else {}):
            return
        self._link, self._source = wanted, None
        self.setVisible(bool(wanted))
        self.light(self._rows)

        def read() -> tuple["Pyramid", NDArray]:
            from kernelscope.render.pyramid import Pyramid

            image = ks.read_image(wanted["path"], *wanted["reading"])
            return Pyramid(image), ks.read_labels(Path(wanted["parts"]))

        def use(source: tuple["Pyramid", NDArray]) -> None:
            if self._link is wanted:
                self._source = source
                self.light(self._rows)

        if path:
            self._workspace.in_background(path.name, read, use)

    def light(self, rows: NDArray) -> None:
        self._rows = rows
        self.show_image(
            self._source[0] if self._source else None, self._dimmed if len(rows) else None
        )

    def _dimmed(self, plain: NDArray, view: "Viewport") -> NDArray:
        from kernelscope.render.overlays import border_mask

        assert self._source
        lit = np.isin(view.sample(self._source[1]), self._rows + 1, kind="table")
        shown = np.where(lit[..., None], plain, plain // 4)
        shown[border_mask(lit).view(bool)] = 255, 225, 40, 255
        shown[..., 3] = 255
        return shown
