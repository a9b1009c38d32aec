from functools import partial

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
    points.Center(),
    points.RandomFlip(normals=True),
    points.RandomScale(per_axis=True, normals=True),
    points.NormalizeColor(),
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


@every_step
def test_one_class_for_each_cloud_passes_through(step):
    for label in (3, np.int32(3), np.array([3]), "chair"):
        assert step(cloud(), label)[1] is label
    for labels in ([1, 2], np.array([1, 2]), np.array([[1], [2]])):
        after, passed = points.Compose([step])(cloud(2, 50, 7), labels, rng=seeded(0))
        assert passed is labels
        assert_same(after, step(cloud(2, 50, 7), rng=seeded(0)))
    for labels in (3, [1, 2, 3], {"class": 1}):
        with pytest.raises(ValueError, match="one class for each cloud"):
            step(cloud(2, 50, 7), labels)


def test_channels_first():
    torch = pytest.importorskip("torch")
    for before, label in [(cloud(), 3), (cloud(2, 50, 7), [1, 2]), (cloud(), np.arange(50))]:
        after, passed = points.ToTensor(channels_first=True)(before, label)
        assert_same(after, torch.from_numpy(before).transpose(-1, -2))
        assert after.is_contiguous()
        assert passed.tolist() == np.asarray(label).tolist()


def test_no_step_of_ours_can_follow_channels_first():
    pytest.importorskip("torch")
    last = points.Compose([points.ToTensor(channels_first=True)])
    assert points.Compose([last, lambda it: it[:3]])(cloud(50, 12)).shape == (3, 50)
    with pytest.raises(ValueError, match=r"step 1 \(RandomRotate\).*channels_first=True\) last"):
        points.Compose([last, points.RandomRotate()])(cloud(50, 12))


def test_names_of_classes_stay_strings():
    pytest.importorskip("torch")
    for before, names in [(cloud(), "chair"), (cloud(), ["chair"]), (cloud(2, 50, 3), ("a", "b"))]:
        assert points.ToTensor()(before, names)[1] is names


@pytest.mark.parametrize(
    ("cls", "released_arguments"),
    [
        (points.RandomRotate, ["z"]),
        (points.RandomScale, [1, 2]),
        (points.FarthestPointSample, [5, "exact"]),
        (points.ToTensor, []),
    ],
)
def test_a_subclasss_arguments_keep_their_places(cls, released_arguments):
    class Sometimes(cls):
        p: float = 0.5

    assert Sometimes(*released_arguments, 0.3).p == 0.3


def test_a_step_that_works_in_place_cannot_reach_the_input():
    def erase(cloud, labels):
        cloud[:] = labels[:] = 0
        return cloud, labels

    inputs = cloud(), np.arange(50)
    for before in ([], [points.RandomFlip(p=0)], [points.Compose([])], [lambda *pair: pair]):
        assert not points.Compose([*before, erase])(*inputs)[0].any()
        assert_same(inputs, (cloud(), np.arange(50)))


def test_a_fixed_start_needs_no_draw():
    for method in ("exact", "bucket"):
        rng = seeded(0)
        chosen = points.FarthestPointSample(9, method, start=7)(cloud(), np.arange(50), rng=rng)[1]
        assert_array_equal(chosen, textbook_farthest(cloud()[:, :3], 9, 7))
        assert rng.random() == seeded(0).random()
    with pytest.raises(ValueError, match="start=50, got only 50 points"):
        points.FarthestPointSample(9, start=50)(cloud())


def test_ranges_for_angles_and_for_each_axis():
    ones, rng = np.ones((3000, 1, 3)), seeded(0)
    for given, bounds in [((0.2, 0.5), (0.2, 0.5)), (0.3, (-0.3, 0.3))]:
        x, y, _ = points.RandomRotate("z", angle_range=given)(ones * [1, 0, 0], rng=rng)[:, 0].T
        assert_allclose([np.arctan2(y, x).min(), np.arctan2(y, x).max()], bounds, atol=0.01)
    for step, low, high in [
        (points.RandomScale((1, 2, 1), (2, 4, 1)), (1, 2, 1), (2, 4, 1)),
        (points.RandomScale(1, 2, per_axis=True), 1, 2),
        (points.RandomShift((1, 2, 0)), (0, -1, 1), (2, 3, 1)),
    ]:
        values = step(ones, rng=rng)[:, 0]
        assert_allclose(values.min(axis=0), low, atol=0.01)
        assert_allclose(values.max(axis=0), high, atol=0.01)
        assert abs(np.corrcoef(values[:, :2].T)[0, 1]) < 0.1


def test_a_flip_negates_one_axis_of_some_clouds():
    after = points.RandomFlip("y", 0.25)(np.ones((2000, 2, 4)), rng=seeded(0))
    assert {*map(tuple, after.reshape(2000, 8))} == {(1,) * 8, (1, -1, 1, 1) * 2}
    assert (after[:, 0, 1] < 0).mean() == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("columns", [(6, 7, 8), (-3, -2, -1), range(6, 9), np.arange(6, 9)])
@pytest.mark.parametrize(
    "build",
    [
        partial(points.Rotate, 1),
        points.RandomRotate,
        points.RandomRotatePerturbation,
        partial(points.RandomFlip, "z", 1),
        partial(points.RandomScale, 0.2, 3, per_axis=True),
        points.RandomScale,
    ],
)
def test_normals_stay_upright_in_any_columns_and_colours_stay(build, columns):
    def normal_of(triangles):
        upright = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
        return (upright / np.linalg.norm(upright, axis=1, keepdims=True))[:, None].repeat(3, 1)

    before, step = cloud(20, 3, 9), build(normals=columns)
    before[..., 6:] = normal_of(before[..., :3])
    after = step(before, rng=seeded(0))
    winding = -1 if isinstance(step, points.RandomFlip) else 1
    assert_allclose(after[..., 6:], winding * normal_of(after[..., :3]), atol=1e-9)
    assert_array_equal(after[..., 3:6], before[..., 3:6])


def test_colours_taken_for_normals_are_warned_of(recwarn):
    scan = np.hstack([cloud(50, 6), np.eye(3)[np.arange(50) % 3]])
    scan[3, 6:] = 0  # A normal that could not be estimated.
    points.RandomRotate(normals=(3, 4, 5))(scan)
    points.RandomRotate(normals=True)(scan[:, [0, 1, 2, 6, 7, 8, 3, 4, 5]])
    assert not recwarn
    with pytest.warns(UserWarning, match=r"normals=\(6, 7, 8\)"):
        points.RandomRotate(normals=True)(scan)


def test_center():
    batch = cloud(2, 50, 7) + 9
    xyz = batch[..., :3]
    for method, middle in [
        ("mean", xyz.mean(1)),
        ("bounds", (xyz.min(1) + xyz.max(1)) / 2),
        ("min", xyz.min(1)),
    ]:
        assert_allclose(points.Center(method)(batch)[..., :3], xyz - middle[:, None])
        assert_allclose(points.Center(method, "xz")(xyz), xyz - middle[:, None] * [1, 0, 1])


def test_normalize_color():
    before = cloud(50, 9)
    expected = np.hstack([before[:, :6], (before[:, 6:] - [1, 2, 3]) / 4])
    assert_same(points.NormalizeColor((1, 2, 3), 4, (6, 7, 8))(before), expected)
    with pytest.raises(ValueError, match="colours in columns 3 to 5, got 4 columns"):
        points.NormalizeColor()(cloud(50, 4))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: points.RandomRotate("z", angle_range=(-15, 15)), "in radians"),
        (lambda: points.RandomRotate("z", angle_range=(1, 0)), "to rise"),
        (lambda: points.RandomRotate("z", angle_range=(0, 1, 2)), r"\(low, high\)"),
        (lambda: points.RandomRotate(normals=6), r"such as \(6, 7, 8\)"),
        (lambda: points.RandomRotate(normals=(2, 3, 4)), "other than x, y, z"),
        (lambda: points.RandomRotate(normals=(-3, -2, -1))(cloud(9, 5)), "got 5 columns"),
        (lambda: points.RandomScale((1, 1), 2), "one number or three"),
        (lambda: points.RandomScale((1, 1, 3), 2), "scale_high to be at least 3"),
        (lambda: points.RandomShift((1, 1, -1)), "at least 0"),
        (lambda: points.Center(axes="xw"), "axes"),
        (lambda: points.NormalizeColor(std=0), "above 0"),
    ],
)
def test_bad_arguments(build, message):
    with pytest.raises(ValueError, match=message):
        build()
