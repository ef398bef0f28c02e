from kernelscope.lab.experiment import ExperimentResults, Timing
from kernelscope.lab.settings import LabSettings
from kernelscope.metric_learning.evaluation import Score
from kernelscope.workflows.learn import Scores
from kernelscope_app.ui.workspaces.lab.wording import sentence
from kernelscope_app.ui.workspaces.learn.wording import about_study


def test_lab_names_the_fastest_method_that_is_accurate():
    def timing(method, seconds, error):
        return Timing(method, 1000, seconds, False, error, promised=None, description="")

    timings = (timing("direct", 4, 0), timing("fgt", 2, 1e-9), timing("nystrom", 1, 0.5))
    text = sentence(ExperimentResults(LabSettings(), timings))
    assert "is FGT: 2.0 s, 2.0 times as fast" in text
    assert "no method" in sentence(ExperimentResults(LabSettings(), timings[2:]))


def test_a_comparison_claims_no_gain_for_a_tie():
    def said(error):
        scores = [Score("Euclidean", errors=(0.1,)), Score("IGML", errors=(error,)), Score("NCA")]
        return about_study(Scores(scores, class_names=[]))

    assert said(0.05) == "IGML did best: wrong on 5.0% of held-out rows; plain distance on 10.0%."
    assert said(0.1).startswith("Nothing beat plain distance")
