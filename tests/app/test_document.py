from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from kernelscope_app.state.document import NO_ITEM, Derivation, Document, Item, Kind
from kernelscope_app.state.project_file import Project, read_project, write_project
from kernelscope_app.state.sections import SEGMENT

EDITS = st.lists(st.tuples(st.sampled_from(["open", "close", "set"]), st.integers(1, 4)))


@given(edits=EDITS)
def test_any_edits_undo_redo_and_are_saved(edits, tmp_path_factory):
    folder = tmp_path_factory.mktemp("document")
    document = Document()
    history = [document.contents]
    for action, number in edits:
        if action == "open":
            document.open([Item(folder / f"{number}.png", Kind.IMAGE)])
        elif document.current and action == "close":
            document.close([document.current.id])
        elif document.current:
            document.change(document.current.id, SEGMENT, {"regions": number}, "Change")
        if document.contents != history[-1]:
            history.append(document.contents)
    write_project(folder / "p.kscope", Project(contents=document.contents))
    assert read_project(folder / "p.kscope").contents == document.contents
    for step, states in ((document.undo, history[-2::-1]), (document.redo, history[1:])):
        for state in states:
            step()
            assert document.contents == state
            assert (document.current is None) == (not document.items)


def test_one_gesture_is_one_undo():
    document = Document()
    for gesture, regions in (("first", 2), ("second", 3), ("second", 4)):
        document.change(NO_ITEM, SEGMENT, {"regions": regions}, "Change", gesture)
    document.undo()
    assert document.get(NO_ITEM, SEGMENT).spec.cut.regions == 2


def test_a_table_is_closed_with_the_image_that_it_is_made_of():
    document = Document()
    (image,) = document.open([Item(Path("a.png"), Kind.IMAGE)])
    document.open([Item(Path("a.csv"), Kind.TABLE, made_of=image.id, derivation=Derivation.PARTS)])
    document.close([image.id])
    assert document.items == ()
