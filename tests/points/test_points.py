import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from picklable_transforms import points

from ..helpers import assert_same, seeded

ROTATIONS = [
    points.Rotate(1, "x", normals=True),
    points.RandomRotate(normals=True),
    points.RandomRotatePerturbation(normals=True),
]
MOVES = [
    *ROTATIONS,
    points.NormalizeUnitSphere(),
    points.RandomJitter(),
    points.RandomScale(),
    points.RandomShift(),
]
SAMPLERS = [points.RandomSample(20), points.FarthestPointSample(20)]
CHOICES = [*SAMPLERS, points.RandomPointDropout(), points.ShufflePoints()]
every_step = pytest.mark.parametrize("step", MOVES + CHOICES, ids=repr)


def cloud(*shape):
    return seeded(0).normal(size=shape or (50, 7))


def textbook_farthest(xyz, n, start):
    chosen, nearest = [start], np.full(len(xyz), np.inf)
    while len(chosen) < n:
        nearest = np.minimum(nearest, ((xyz - xyz[chosen[-1]]) ** 2).sum(-1))
        chosen.append(nearest.argmax())
    return chosen


@pytest.mark.parametrize("step", ROTATIONS, ids=repr)
def test_rotations_keep_distances_and_turn_normals(step):
    before = cloud()
    before[:, 3:6] = before[:, :3] * 2
    after = step(before, rng=seeded(1))
    assert_allclose(after[:, :3] @ after[:, :3].T, before[:, :3] @ before[:, :3].T, atol=1e-12)
    assert np.linalg.det(after[:3, :3]) == pytest.approx(np.linalg.det(before[:3, :3]))
    assert_allclose(after[:, 3:6], after[:, :3] * 2)
    assert not np.allclose(after, before)


def test_rotation_follows_the_right_hand_rule_and_leaves_other_columns():
    for axis, start, end in [("x", 1, 2), ("y", 2, 0), ("z", 0, 1)]:
        turned = points.Rotate(np.pi / 2, axis)(np.eye(6)[[start, 4]])
        assert_allclose(turned, np.eye(6)[[end, 4]], atol=1e-15)


def test_draws_span_their_ranges_with_one_for_each_cloud():
    ones, rng = np.ones((2000, 2, 3)), seeded(0)
    for values, low, high in [
        (points.RandomScale()(ones, rng=rng), 0.8, 1.25),
        (points.RandomShift()(ones, rng=rng), 0.9, 1.1),
        (points.RandomRotate()(ones, rng=rng)[..., ::2], -(2**0.5), 2**0.5),
    ]:
        assert_array_equal(values[:, 0], values[:, 1])
        assert_allclose(
            [values.min(), values.max(), values.mean()], [low, high, (low + high) / 2], atol=0.01
        )
    assert np.std(points.RandomJitter()(ones, rng=rng)) == pytest.approx(0.01, rel=0.05)
    assert np.ptp(points.RandomJitter(1, 0.5)(ones, rng=rng)) == 1
    dropped = (
        points.RandomPointDropout(0.5)(
            cloud(200, 500, 3), np.ones((200, 1)) * np.arange(500), rng=rng
        )[1]
        == 0
    )
    assert_allclose(np.sort(dropped.mean(axis=1)), np.linspace(0, 0.5, 200), atol=0.07)


def test_normalize():
    centred = cloud()[:, :3] - cloud()[:, :3].mean(axis=0)
    plain = centred / np.linalg.norm(centred, axis=1).max()
    assert_allclose(
        points.NormalizeUnitSphere()(np.stack([cloud(), cloud() * 9]))[..., :3], [plain] * 2
    )
    assert_array_equal(points.NormalizeUnitSphere()(np.full((7, 3), 0.1)), 0)


@pytest.mark.parametrize("step", CHOICES, ids=repr)
@pytest.mark.parametrize("count", [5, 20, 50])
def test_labels_stay_with_their_points(step, count):
    before = cloud(4, count, 7)
    after, labels = step(before, np.arange(4 * count).reshape(4, count), rng=seeded(0))
    assert_array_equal(after, before.reshape(-1, 7)[labels])
    assert (labels // count == np.arange(4)[:, None]).all()
    if step in SAMPLERS:
        assert after.shape == (4, 20, 7)
        assert {len(set(row)) for row in labels} == {min(count, 20)}


@every_step
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_dtype_and_other_columns_stay_and_identical_points_give_no_nan(step, dtype):
    after = step(np.full((50, 7), 3, dtype))
    assert after.dtype == dtype and np.isfinite(after).all()
    assert_array_equal(after[:, 6], 3)


@pytest.mark.parametrize(
    "step", [s for s in MOVES + CHOICES if type(s) is not points.RandomPointDropout], ids=repr
)
def test_survey_coordinates_keep_their_millimetres(step):
    near = cloud(20, 6) / 1000
    far = near + np.array([5e6, 4e6, 300, 0, 0, 0])
    expected, actual = (step(before, rng=seeded(0)) for before in (near, far))
    assert_allclose(actual - actual[0], expected - expected[0], atol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 3000, 3), (30, 1000, 4), (2, 40, 3)])
def test_farthest_points_are_the_textbooks(dtype, shape):
    for batch in (cloud(*shape).astype(dtype), cloud(*shape).round().astype(dtype)):
        indices = np.broadcast_to(np.arange(shape[1]), shape[:2])
        for one, chosen in zip(
            batch, points.FarthestPointSample(64)(batch, indices)[1], strict=True
        ):
            assert_array_equal(chosen, textbook_farthest(one[:, :3], 64, chosen[0]))


@pytest.mark.parametrize("count", [5, 33, 3000])
def test_the_bucket_method_agrees_even_far_from_the_origin(count):
    pytest.importorskip("fpsample")
    far = cloud(count, 3) + 5e6
    chosen = points.FarthestPointSample(32, "bucket")(far, np.arange(count), rng=seeded(0))[1]
    assert_array_equal(chosen, textbook_farthest(far, 32, chosen[0]))
    assert points.FarthestPointSample(32, "bucket")(np.ones((count, 3))).shape == (32, 3)


@every_step
def test_empty_and_malformed_clouds(step):
    name = type(step).__name__
    if step in SAMPLERS:
        with pytest.raises(ValueError, match=f"{name}: .*empty cloud"):
            step(np.zeros((0, 6)))
    else:
        assert step(np.zeros((0, 6))).shape == (0, 6)
    for sample, message in [
        ([cloud(3, 1024)], "channels-first"),
        ([cloud(8, 6, 1024)], "channels-first"),
        ([cloud(50, 2)], "C >= 3"),
        ([cloud(), np.arange(49)], r"labels for \(50,\) points, got \(49,\)"),
        ([None], "got None"),
    ]:
        with pytest.raises((TypeError, ValueError), match=f"{name}: .*{message}"):
            step(*sample)


def test_other_bad_input():
    for step, before, message in [
        (points.RandomScale(), np.ones((5, 3), int), "floating-point"),
        (ROTATIONS[0], cloud(5, 3), "normals in columns 3 to 5"),
        (points.NormalizeUnitSphere(), cloud() * np.nan, "NaN"),
        (SAMPLERS[1], cloud() * np.nan, "NaN"),
    ]:
        with pytest.raises((TypeError, ValueError), match=rf"Compose: step 0 .*{message}"):
            points.Compose([step])(before)


@every_step
def test_tensors_give_what_arrays_give(step):
    torch = pytest.importorskip("torch")
    arrays, to_tensor = (cloud(2, 50, 7), np.ones((2, 50), np.int32)), points.ToTensor()
    assert_same(to_tensor(*arrays), tuple(map(torch.from_numpy, arrays)))
    assert_same(step(*to_tensor(*arrays), rng=seeded(0)), to_tensor(*step(*arrays, rng=seeded(0))))
