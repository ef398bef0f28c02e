"""Between a session and a project: which results one keeps, and under which names."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from kernelscope.workflows.steps import Node
from kernelscope_app.state.document import NO_ITEM
from kernelscope_app.state.operations import embed, lab, learn, locate, objects, segment
from kernelscope_app.state.project_file import Home, KeptResult, Project
from kernelscope_app.state.session import Session
from kernelscope_app.state.sources import is_quick


def _kept_nodes(session: Session) -> Iterator[tuple[str, Node]]:
    """Lazily, since a node may depend on a result that was restored just before it."""
    for operation in (segment, objects, locate, learn, embed, lab):
        yield from operation.kept_nodes(session)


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
    results = {
        name: result
        for name, node in _kept_nodes(session)
        if (with_quick or not node.step.quick) and (result := session.store.snapshot(node))
    }

    def pack() -> Project:
        kept = {name: KeptResult(result.pack(), result.fresh) for name, result in results.items()}
        return replace(project, results=kept)

    return pack


def adopt(session: Session, project: Project) -> None:
    """Replace the session's work with the project's."""
    session.missing = {path: project.marks[path] for path in project.missing}
    unsure = project.missing | project.changed
    session.store.reset(
        {path: mark for path, mark in project.marks.items() if path in unsure or not is_quick(mark)}
    )
    with session.document.quiet():
        session.document.load(project.contents, project.current_id)
        for name, node in _kept_nodes(session):
            if kept := project.results.get(name):
                session.store.restore(node, kept.packed, fresh=kept.fresh)
        session.store.mark_changed(project.changed)
