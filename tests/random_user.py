"""A seeded user who does anything at any time, and the checks that must hold afterwards."""

import random
import sys
import time

import numpy as np
from gestures import drag, drop
from PySide6.QtCore import QEvent
from PySide6.QtWidgets import QApplication
from scenes import halves, quadrants, save, streets

from kernelscope.data.strokes import rasterise
from kernelscope_resources import SAMPLES


class RandomUser:
    def __init__(self, window, folder, seed):
        self.window, self.random, self.errors = window, random.Random(seed), []
        (folder / "broken.png").write_text("no")
        (folder / "iris.csv").write_text("".join(SAMPLES["Iris"].read_text().splitlines(True)[::4]))
        save(folder / "quadrants.png", quadrants(noise=6)[0])
        save(folder / "halves.tif", halves(1000, 3000, np.uint16))
        self.paths = [
            *sorted(folder.iterdir()),
            streets(folder / "streets", [0, 1]),
            SAMPLES["Coins"],
        ]
        self.project = folder / "random.kscope"
        self.segment, self.locate, self.embed, self.learn, self.lab = window.workspaces
        self.lab._edit({"count": 2000, "solver_points": 500}, "")
        menus, pick = window.menus, self.random.choice
        self.actions = {
            "drop": (3, lambda: drop(window, pick(self.paths))),
            "draw": (8, self.draw),
            "set": (5, self.set_something),
            "run": (2, menus.run.trigger),
            "stop": (1, menus.stop.trigger),
            "switch": (3, lambda: window.tabs.setCurrentIndex(pick([0, 0, 0, 1, 1, 2, 3, 4]))),
            "next file": (2, lambda: window.step_file(1)),
            "undo": (2, menus.undo.trigger),
            "redo": (1, menus.redo.trigger),
            "close": (1.5, menus.close.trigger),
            "autosave": (0.3, window.projects.autosave),
            "reopen": (0.15, self.reopen),
        }

    def draw(self):
        if self.window.workspace.usable and (view := self.window.workspace.image_view()):
            points = range(self.random.randint(1, 3))
            drag(
                view, *((self.random.uniform(-5, 95), self.random.uniform(-5, 65)) for _ in points)
            )

    def set_something(self):
        workspace, pick = self.window.workspace, self.random.choice
        if not workspace.usable:
            return
        if workspace is self.segment:
            panel = workspace.side_panel
            tools = [*workspace.tools.buttons.values(), *[workspace.tools.buttons["Brush"]] * 4]
            others = [*panel.modes.values(), panel.classes.learn, panel.classes.count]
            pick([*tools, *others, panel.classes.add, panel.classes.remove]).click()
            panel.classes.list.setCurrentRow(pick([0, 1]))
            if self.random.random() < 0.3:
                panel.edited.emit(
                    pick([{"regions": 3}, {"seed": pick([0, 1])}, {"classify": "pixels"}]), ""
                )
            if self.random.random() < 0.1:
                pick(list(workspace.more.values())[2:]).trigger()
        elif workspace is self.locate:
            panel = workspace.side_panel
            pick([panel.empty, panel.test, *workspace.canvas.layers.values()]).click()
            panel.edited.emit({"most_points": 500, "width": 0.4, "noise": pick([1.0, 2.0])}, "")
        elif workspace is not self.lab:
            workspace.side_panel.edited.emit({"seed": pick([0, 1])}, "")

    def reopen(self):
        projects = self.window.projects
        projects._write(self.project, tuple)
        self.settle()
        projects.open(self.project)
        self.settle()

    def settle(self):
        deadline = time.monotonic() + 120
        while self.window.jobs.busy:
            assert time.monotonic() < deadline, "the jobs never ended"
            self.wait(0.005)

    @staticmethod
    def wait(seconds):
        time.sleep(seconds)
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def act(self, count):
        hook, sys.excepthook = (
            sys.excepthook,
            lambda *error: (self.errors.append(error), hook(*error)),
        )
        names, weights = list(self.actions), [weight for weight, _ in self.actions.values()]
        try:
            for number in range(1, count + 1):
                (name,) = self.random.choices(names, weights)
                self.actions[name][1]()
                self.wait(self.random.choice([0, 0, 0.01, 0.03]))
                failed = [job.error for job in self.window.jobs.jobs if job.error]
                notices = [*self.window.notices.notices, *failed]
                assert not self.errors and all(n.code != "unexpected" for n in notices), (
                    name,
                    notices,
                )
                if number % 20 == 0:
                    self.settle()
                    self.check_nothing_is_stale()
        finally:
            sys.excepthook = hook

    def check_nothing_is_stale(self):
        """What is shown equals a fresh run on the document's settings, or is marked."""
        marked = {n.code for n in self.window.workspace.standing_notices()} & {
            "stopped",
            "out-of-date",
        }
        if (
            self.segment.shown
            and (entry := self.segment.runs.current)
            and not (entry.error or marked)
        ):
            stored = self.window.document.settings(entry.file.id, "Segment")
            request, classes = type(entry.request).from_values(stored), entry.loaded.classes
            image = request.read(entry.file.path, classes)
            strokes = (
                rasterise(stored["strokes"], image.pixels.shape) if stored.get("strokes") else None
            )
            request, automatic = (
                type(request).from_values({**stored, "objects": None}),
                request.segment(image),
            )
            if entry.finished:
                fresh = request.finish(image, automatic, strokes, classes)
                np.testing.assert_array_equal(entry.finished.labels, fresh.labels)
            else:
                assert strokes is None or len(np.unique(strokes[strokes > 0])) < 2
                np.testing.assert_array_equal(
                    entry.automatic.labels, request.finish(image, automatic).labels
                )
        entry, detector = self.locate.runs.current, self.locate.runs.detector
        if self.locate.shown and detector and not (entry.error or marked):
            np.testing.assert_allclose(
                entry.finding.corners, detector.locate(entry.loaded.image).corners, atol=0.01
            )
