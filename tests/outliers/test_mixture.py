import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

import pyml
import pyml.distributed


def two_groups(rng):
    return np.vstack([rng.normal(0, 1, (300, 2)), rng.normal(10, 2, (200, 2))]) * [1, 1e3]


def test_at_the_end_of_a_pipeline(rng):
    X = two_groups(rng)
    pipeline = make_pipeline(
        pyml.ZScoreScaler(), pyml.ML.out.gaussian_mixture(2, contamination=0.1)
    )
    flags, detector = pipeline.fit_predict(X), pipeline[-1]
    assert_array_equal(flags == -1, detector.model_.is_anomaly(pipeline[0].transform(X), 0.1))
    assert (detector.result_.n_outliers, detector.result_.n_rows) == (50, 500)
    assert_allclose(pipeline.decision_function(X), pipeline.score_samples(X) - detector.offset_)
    assert pipeline.predict([[0, 0], [0, 1e4]]).tolist() == [1, -1]


def test_on_blocks_with_weights(rng):
    X, weights = two_groups(rng), np.arange(500) >= 100
    model = pyml.distributed.fit(
        pyml.MixtureOutlierDetector(2), da.from_array(X, 100), None, weights
    )
    assert_array_equal(model.predict(X), pyml.MixtureOutlierDetector(2).fit(X[100:]).predict(X))
    assert (model.result_.n_outliers, model.result_.n_rows) == (4, 400)


@pytest.mark.parametrize("share", [0, 0.6, "auto"])
def test_bad_contamination(share):
    with pytest.raises(ValueError, match="contamination"):
        pyml.MixtureOutlierDetector(contamination=share).fit(np.eye(3))
