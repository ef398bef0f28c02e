"""Between a session and a project: which results one keeps, and under which names."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from kernelscope.workflows.steps import Node
from kernelscope_app.state.document import NO_ITEM, Kind
from kernelscope_app.state.operations import embed, lab, learn, locate, objects, segment
from kernelscope_app.state.project_file import Home, KeptResult, Project
from kernelscope_app.state.session import Session
from kernelscope_app.state.sources import is_quick


def _kept_nodes(session: Session) -> Iterator[tuple[str, Node]]:
    """Lazily, since a node may depend on a result that was restored just before it."""
    for operation in (segment, objects, locate, learn, embed, lab):
        yield from operation.kept_nodes(session)


def _tables_of_all_images(project: Project) -> set[Path]:
    return {item.path for item in project.contents.items if item.is_of_all_images}


def _has_its_rows(node: Node, project: Project) -> bool:
    """A table of all images leaves out those that are missing, and has other rows without them."""
    tables = {item.path for item in project.contents.items if item.kind is Kind.TABLE}
    return project.missing <= tables and node.files <= project.marks.keys()


def snapshot(
    session: Session, workspace: str, origin: Home | None = None, with_quick: bool = True
) -> Callable[[], Project]:
    """Takes the state now. What it gives does the slow packing, on the compute thread."""
    document = session.document
    project = Project(
        contents=document.contents,
        current_id=document.current.id if document.current else NO_ITEM,
        workspace=workspace,
        marks=session.store.contents | session.missing,
        origin=origin,
        missing=frozenset(session.missing),
    )
    of_all_images = _tables_of_all_images(project)
    results = {}
    behind: set[Path] = set()
    for name, node in _kept_nodes(session):
        if (with_quick or not node.step.quick) and (result := session.store.snapshot(node)):
            if node.slot.file not in of_all_images:
                results[name] = result
            elif node.files.isdisjoint(project.missing):  # else it lacks the rows of some images
                results[name] = result
                behind |= node.files

    def pack() -> Project:
        kept = {name: KeptResult(result.pack(), result.fresh) for name, result in results.items()}
        return replace(project, results=kept, behind=frozenset(behind))

    return pack


def adopt(session: Session, project: Project) -> None:
    """Replace the session's work with the project's."""
    session.missing = {path: project.marks[path] for path in project.missing}
    session.forget_plans(objects.MASK_LOOKUP)
    unsure = project.missing | project.changed
    session.reset(
        {path: mark for path, mark in project.marks.items() if path in unsure or not is_quick(mark)}
    )
    of_all_images = _tables_of_all_images(project)
    with session.document.quiet():
        session.document.load(project.contents, project.current_id)
        for name, node in _kept_nodes(session):
            kept = project.results.get(name)
            if kept and (node.slot.file not in of_all_images or _has_its_rows(node, project)):
                session.store.restore(node, kept.packed, fresh=kept.fresh)
        session.store.mark_changed(project.changed)
