import json
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from kernelscope_app.state.document import Document


def content(document):
    return {key: value for key, value in document.to_json().items() if key != "current"}


@given(st.lists(st.tuples(st.sampled_from(["open", "close", "set"]), st.integers(0, 3))))
def test_any_edits_undo_redo_and_serialise(edits):
    document = Document()
    history = [content(document)]
    for action, number in edits:
        if action == "open":
            document.open([Path(f"{number}.png")])
        elif document.current and action == "close":
            document.close([document.current.id])
        elif document.current:
            document.change(document.current.id, "Segment", {"regions": number}, "Change")
        if content(document) != history[-1]:
            history.append(content(document))
    stored = json.loads(json.dumps(document.to_json()))
    (other := Document()).load(stored)
    assert other.to_json() == document.to_json()
    for step, states in ((document.undo, history[-2::-1]), (document.redo, history[1:])):
        for state in states:
            step()
            assert content(document) == state
            assert (document.current is None) == (not document.files)


def test_one_gesture_is_one_undo():
    document = Document()
    for gesture, regions in (("first", 2), ("second", 3), ("second", 4)):
        document.change(0, "Segment", {"regions": regions}, "Change", gesture)
    document.undo()
    assert document.settings(0, "Segment") == {"regions": 2}
