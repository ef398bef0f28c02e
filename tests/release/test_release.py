"""A program written against a release keeps working: nothing that one offered may go."""

import json
from pathlib import Path

import numpy as np
import pytest
from release import surface
from scenes import quadrants, save

import kernelscope as ks
from kernelscope_resources import SAMPLES

RECORDS = sorted(Path(__file__).parent.glob("*.json"))
FORMATS = surface.FORMATS
STEP = "products residual gap_bound converged message status"
SOLVE_STEP = (
    f"{STEP} solution iteration true_residual estimated_residual orthogonality_bound sum_tolerance"
)
LEARNER = "fit transform components_ description_ notices_"
EMBEDDER = "fit fit_transform embedding_ perplexity_ notices_"
# What docs/python.md listed at 6c6fd70.
ATTRIBUTES = {
    "InputError": "notice",
    "Notice": "level code text",
    "Image": "pixels valid channel_names is_colour pixel_size width height page pages format path "
    "notices",
    "Segmentation": "labels regions max_regions cut method eigenvalues timings notices uncertainty "
    "objects classes",
    "classes": "names features",
    "detector": "label features locate",
    "finding": "centroid notices objects",
    "GaussianProcess": "fit predict weights_ mean_ method_ n_iter_ residual_",
    "Table": "features feature_names labels groups roles notices",
    "metric": "transform",
    "IGML": LEARNER,
    "EIGML": f"{LEARNER} basis_ factor_",
    "SIGML": f"{LEARNER} sigma_ sigma_d_",
    "AutoMetric": f"{LEARNER} choice_ scores_",
    "TSNE": f"{EMBEDDER} transform kl_divergence_ n_iter_",
    "SNE": f"{EMBEDDER} kl_divergence_ n_iter_",
    "LaplacianEigenmaps": EMBEDDER,
    "KernelOperator": "method description estimates degrees random_walk laplacian normalised "
    "plus_noise",
    "noisy": "preconditioner",
    "LogAffinity": "log_degrees",
    "cg": SOLVE_STEP,
    "minres": SOLVE_STEP,
    "gmres": SOLVE_STEP,
    "lanczos": f"{STEP} values vectors residuals",
    "arnoldi": f"{STEP} values vectors residuals basis hessenberg",
    "apply_function": f"{STEP} solution",
    "ConvergenceError": "step",
}
METHOD_PARAMETERS = {
    "Segmentation.cut": "regions",
    "Segmentation.objects": "which min_size",
    "detector.locate": "image",
    "finding.objects": "threshold",
    "GaussianProcess.fit": "X y",
    "GaussianProcess.predict": "X return_std",
    "metric.transform": "table",
    "AutoMetric.fit": "X y groups",
    "IGML.fit": "X y groups",
    "TSNE.transform": "X",
    "KernelOperator.normalised": "regularisation masses",
    "KernelOperator.plus_noise": "noise",
    "noisy.preconditioner": "rank seed",
}
SEGMENT_KEYWORDS = {
    "graph": "regions",
    "method": "direct",
    "superpixels": 100,
    "colour_width": 10,
    "space_width": 0.2,
    "eigenvectors": 8,
    "tolerance": 1e-3,
    "samples": 500,
    "seed": 1,
    "features": "colour",
    "classify": "superpixels",
    "metric": "plain",
}
SOLVER_KEYWORDS = {
    "tolerance": 1e-6,
    "max_iterations": 500,
    "preconditioner": None,
    "start": None,
    "sums": "fixed",
    "estimate_every": 0,
}


@pytest.fixture(params=RECORDS, ids=lambda path: path.stem)
def released(request):
    return json.loads(request.param.read_text())


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    return surface.outputs(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def instances(tmp_path_factory):
    pixels, truth = quadrants(noise=2)
    image = ks.read_image(save(tmp_path_factory.mktemp("image") / "a.png", pixels))
    painted = ks.segment(image, strokes=truth % 2 + 1, **SEGMENT_KEYWORDS)
    detector = ks.load_detector(FORMATS / "detector-v1.npz")
    table = ks.read_table(SAMPLES["Iris"])
    X, y = table.features[::3], table.labels[::3]
    operator = ks.KernelOperator(X, ks.Gaussian(1.0))
    noisy = operator.plus_noise(0.5)
    ones = np.ones(len(X))
    with pytest.raises(ks.ConvergenceError) as unfinished:
        ks.finish(ks.cg(noisy, ones, max_iterations=1))
    with pytest.raises(ks.InputError) as refused:
        ks.read_image(FORMATS / "absent.png")
    made = {
        "InputError": refused.value,
        "Notice": refused.value.notice,
        "Image": image,
        "Segmentation": painted,
        "classes": painted.classes,
        "detector": detector,
        "finding": detector.locate(image),
        "GaussianProcess": ks.GaussianProcess().fit(X, ones),
        "Table": table,
        "metric": ks.load_metric(FORMATS / "metric-dense-v1.npz"),
        "KernelOperator": operator,
        "noisy": noisy,
        "LogAffinity": ks.LogAffinity(X, ks.Gaussian(1.0)),
        "lanczos": ks.finish(ks.lanczos(noisy, 2)),
        "arnoldi": ks.finish(ks.arnoldi(noisy, 2)),
        "apply_function": ks.finish(ks.apply_function(np.sqrt, noisy, ones)),
        "ConvergenceError": unfinished.value,
    }
    for name in ("IGML", "EIGML", "SIGML", "AutoMetric", "TSNE", "SNE", "LaplacianEigenmaps"):
        made[name] = getattr(ks, name)().fit(X, y)
    for name in ("cg", "minres", "gmres"):
        made[name] = ks.finish(getattr(ks, name)(noisy, ones, **SOLVER_KEYWORDS))
    return made


def test_there_is_a_record():
    assert "6c6fd70" in [path.stem for path in RECORDS]


def test_names_keep_their_parameters(released):
    current = surface.signatures()
    for name, before in released["signatures"].items():
        now = current[name]
        # A bag of keywords may be spelt out; `instances` passes each that it took.
        named = [each for each in before if each[1] != "VAR_KEYWORD"]
        positional = [each for each in named if each[1] != "KEYWORD_ONLY"]
        assert now[: len(positional)] == positional, name
        assert [each for each in named if each not in now] == [], name
        added = [each for each in now if each not in before and each[1] != "VAR_KEYWORD"]
        assert all(default is not None for _, _, default in added), name


@pytest.mark.parametrize("name", ATTRIBUTES)
def test_documented_attributes_stay(instances, name):
    assert [each for each in ATTRIBUTES[name].split() if not hasattr(instances[name], each)] == []


@pytest.mark.parametrize("name", METHOD_PARAMETERS)
def test_documented_methods_keep_their_parameters(instances, name):
    owner, method = name.split(".")
    before = METHOD_PARAMETERS[name].split()
    now = [each[0] for each in surface.parameters(getattr(instances[owner], method))]
    assert now[: len(before)] == before


def test_commands_keep_their_flags(released):
    current = surface.flags()
    for command, flags in released["flags"].items():
        assert set(flags) - set(current[command]) == set(), command


def test_commands_keep_their_json_keys(released, outputs):
    for call, keys in released["keys"].items():
        assert set(keys) - set(outputs["keys"][call]) == set(), call


def test_files_keep_their_names_and_columns(released, outputs):
    for name, columns in released["files"].items():
        now = outputs["files"][name]
        if name.endswith(".csv"):
            assert now[: len(columns)] == columns, name  # new columns follow the old
        else:
            assert set(columns) <= set(now), name
