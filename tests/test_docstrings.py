"""Every public name has a numpydoc docstring, and its example runs."""

import doctest
import inspect
import re

import pytest

import kernelscope as ks


def parameter_names(public):
    if isinstance(public, type) and "\nAttributes\n" in inspect.getdoc(public):
        built_by_users = "\nParameters\n" in inspect.getdoc(public)
        if not built_by_users:  # a result, which is only read
            return []
    parameters = inspect.signature(public).parameters.values()
    return [each.name for each in parameters if each.kind != each.VAR_KEYWORD]


@pytest.mark.parametrize("name", ks.__all__)
def test_parameters_are_described(name):
    public = getattr(ks, name)
    entries = re.findall(r"^(\w+(?:, \w+)*) : ", inspect.getdoc(public), re.MULTILINE)
    described = {each for entry in entries for each in entry.split(", ")}
    assert described
    assert set(parameter_names(public)) - described == set()


@pytest.mark.parametrize("name", ks.__all__)
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    public = getattr(ks, name)
    assert "\nExamples\n--------\n" in inspect.getdoc(public)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    for example in doctest.DocTestFinder().find(public, name, globs={}):
        runner.run(example)
    assert runner.tries > 0
    assert runner.failures == 0
