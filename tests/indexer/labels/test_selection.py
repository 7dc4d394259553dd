"""Calibration and context, on planted data."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.arrays import unit
from indexer.labels.prediction import predict
from indexer.labels.train import classifiers
from indexer.labels.train.context import with_context
from indexer.labels.train.methods import Learner
from indexer.labels.train.selection import train_predictor
from indexer.labels.train.trials import TrainingSet, deal_folds
from indexer.store.files import IndexFolder
from indexer.store.predictors import Predictors, read_predictors, write_predictors

NOTHING = np.zeros((0, 0), np.float32)


def planted(count, noise):
    random = np.random.default_rng(0)
    labels = random.integers(0, 4, count)
    return labels, {
        "embedding": unit(np.eye(4, 24)[labels] + 1 + random.normal(0, noise, (count, 24)))
    }


def trained(name, labels, inputs, classifier="logistic", count=600):
    learners, classes = [Learner("embedding", classifier)], list("abcd")
    rows, everything = np.arange(count), np.ones(4, bool)
    data = TrainingSet(name, classes, rows, labels[:count], everything, learners, [], NOTHING)
    predictor, _, trial = train_predictor(data, inputs, NOTHING, map)
    return predictor, data, trial


@pytest.mark.parametrize("classifier", ["logistic", "linear-svm", "rbf-svm", "knn", "fisher"])
def test_confidence_is_the_chance_of_being_right(classifier, tmp_path):
    labels, inputs = planted(3000, 0.55)
    predictor, _, trial = trained("f", labels, inputs, classifier)
    folder = IndexFolder(tmp_path)
    stored = read_predictors(folder, write_predictors(folder, Predictors({"f": predictor})))
    guesses = predict(stored, {"embedding": inputs["embedding"][600:]}, [{}] * 2400)["f"]
    right = (guesses.classes[:, 0] == labels[600:]).mean()
    assert 0.5 < right < 0.9
    assert guesses.probabilities[:, 0].mean(dtype=float) == pytest.approx(trial.accuracy, abs=0.04)
    assert trial.accuracy == pytest.approx(right, abs=0.06)  # three standard errors of 600 images


@given(st.lists(st.integers(0, 6), min_size=1, max_size=60))
def test_every_fold_leaves_each_class_something_to_learn_from(drawn):
    labels = np.array(drawn)
    folds = deal_folds(labels)
    for label in set(drawn):
        own = folds[labels == label]
        if len(own) == 1:
            assert own[0] == -1
        else:
            assert np.ptp(np.bincount(own, minlength=5)) <= 1


def test_a_large_kernel_svm_is_about_as_good_as_the_exact_one(monkeypatch):
    labels, inputs = planted(600, 0.4)
    exact = trained("f", labels, inputs, "rbf-svm")[2].accuracy
    monkeypatch.setattr(classifiers, "EXACT_KERNEL_ROWS", 150)
    assert trained("f", labels, inputs, "rbf-svm")[2].accuracy > exact - 0.03


@pytest.mark.parametrize("related", [True, False])
def test_context_is_kept_only_where_it_gains(related):
    labels, blurred = planted(600, 0.8)
    other_labels = labels if related else np.random.default_rng(1).permutation(labels)
    clear = {"embedding": unit(np.eye(4, 24)[other_labels] + blurred["embedding"])}
    predictor, data, trial = trained("hard", labels, blurred)
    informed, after = with_context(
        predictor, data, trial, [trained("easy", other_labels, clear)[1:]]
    )
    assert bool(informed.context) == related
    assert (after.accuracy > trial.accuracy + 0.2) == related


@pytest.mark.filterwarnings("ignore:Only one sample")
@pytest.mark.parametrize("classifiers", [["logistic"], ["logistic", "rbf-svm", "fisher"]])
def test_classes_with_one_image_are_not_neglected(classifiers):
    random = np.random.default_rng(0)
    taught = np.repeat(np.arange(20), [10] * 15 + [1] * 5)
    labels = np.concatenate([taught, np.repeat(np.arange(20), 40)])
    inputs = {"embedding": unit(np.eye(20, 48)[labels] + random.normal(0, 0.16, (len(labels), 48)))}
    learners, classes = (
        [Learner("embedding", name) for name in classifiers],
        list(map(str, range(20))),
    )
    rows, everything = np.arange(len(taught)), np.ones(20, bool)
    data = TrainingSet("f", classes, rows, taught, everything, learners, [], NOTHING)
    predictors = Predictors({"f": train_predictor(data, inputs, NOTHING, map)[0]})
    right = predict(predictors, inputs, [{}] * len(labels))["f"].classes[:, 0] == labels
    assert right[len(taught) : -200].mean() > 0.9
    assert right[-200:].mean() > 0.7
