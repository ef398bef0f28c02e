"""One declaration is enough, for a setting of any kind; one entry is enough for an export."""

import argparse
import json
import shlex
from pathlib import Path

import pytest
from gestures import Key, press_key, type_over

import kernelscope as ks
from kernelscope.core import setting_kinds as kinds
from kernelscope.core.settings import ADVANCED, Settings, setting
from kernelscope.localisation.settings import TrainSettings
from kernelscope.workflows import segment_exports
from kernelscope.workflows.command_line import flags, joined
from kernelscope.workflows.exports import Export
from kernelscope_app.cli.flags import add_settings, spec_from
from kernelscope_app.ui.widgets.fields import SettingsForm, in_group


def declare(default, kind):
    return setting(default, kind, title="Title", help="100% helpful.")


class Inner(Settings):
    whole: int = declare(3, kinds.Number(1, 9))
    real: float | None = declare(None, kinds.Number(-1.0, 1.0))
    choice: str | None = declare(None, kinds.Choice({"a": "A", "b": "B"}))
    several: tuple = declare(("a",), kinds.Several({"a": "A", "b": "B"}))
    toggle: bool = declare(True, kinds.Toggle())


class Spec(Settings):
    inner: Inner = Inner()
    text: str | None = declare(None, kinds.Text())
    names: tuple | None = declare(None, kinds.Listing())
    file: Path | None = declare(None, kinds.File())


CHANGES = [
    {"whole": 7},
    {"real": 0.0},
    {"choice": "b"},
    {"several": ("a", "b")},
    {"toggle": False},
    {"text": "-x, 'auto' $HOME"},
    {"names": ("DAPI", "2")},
    {"file": Path("a b.npz")},
]


def parsed(words):
    parser = argparse.ArgumentParser()
    add_settings(parser, Spec)
    assert "100% helpful" in parser.format_help()
    return spec_from(parser.parse_args(words), Spec, "test")


@pytest.mark.parametrize("change", [*CHANGES, {"names": ("a, b",)}], ids=str)
def test_a_setting_goes_through_flags_and_json_and_outdates(change, tmp_path):
    spec = Spec().with_values(change)
    assert spec != Spec()
    assert Spec().with_values(json.loads(json.dumps(spec.values()))) == spec
    line = joined(flags("test", spec, folder=lambda: tmp_path))
    assert parsed(shlex.split(line)[1:]) == spec


@pytest.mark.parametrize("change", CHANGES, ids=str)
def test_a_setting_gets_a_field(change, qtbot):
    ((name, value),) = change.items()
    form = SettingsForm(in_group(ADVANCED, Spec))
    qtbot.addWidget(form)
    edits = []
    form.edited.connect(lambda values, _title: edits.append(values))
    form.show_settings(Spec().with_values(change))
    field = form.fields[name]
    assert field.value() == value
    form.show_settings(Spec())
    assert field.value() != value and not edits
    if name in Inner.declared() and name != "several":
        field.setValue(value)
    elif name == "several":
        field.children()[-1].click()
    else:
        type_over(field, ", ".join(value) if name == "names" else str(value))
        press_key(field, Key.Key_Return)
    assert edits == [change]


@pytest.mark.parametrize("name", Spec.declared())
def test_a_wrong_value_is_refused_by_name(name):
    with pytest.raises(ks.InputError, match=name):
        Spec().with_values({name: 99.5})


def test_a_new_setting_changes_no_digest():
    class Later(TrainSettings):
        added: int = declare(1, kinds.Number(1, 9))

    assert Later(seed=4).digest == TrainSettings(seed=4).digest != Later(seed=4, added=2).digest


def test_an_export_is_a_function_and_an_entry(user, photo, command, tmp_path, monkeypatch):
    def write_count(path, plan, get):
        path.write_text(str(get(plan.result).regions))

    export = Export("count", write_count, suffix=".count.txt", title="Count (text)")
    monkeypatch.setitem(segment_exports.EXPORTS, "count", export)
    command("segment", photo, "-o", tmp_path, "--export", "count")
    assert photo.with_suffix(".count.txt").read_text() == "4"
    user.open(photo)
    user.choose("File", "Export…")
    user.tick("Count (text)")
    user.set("Into the folder", tmp_path / "out")
    user.press("Export")
    user.settle()
    assert (tmp_path / "out" / photo.with_suffix(".count.txt").name).read_text() == "4"
