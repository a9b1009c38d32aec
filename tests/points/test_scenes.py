"""The crops and voxel sampling, against the plain NumPy that they replace."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from picklable_transforms import points

from ..helpers import assert_same, seeded

STEPS = [points.RandomBlockCrop(), points.RandomSphereCrop(1.0), points.VoxelSample(0.5)]
every_step = pytest.mark.parametrize("step", STEPS, ids=repr)


def room(count=30_000, dtype=np.float64):
    """A view, as in PointNet's loader, and the number of each row as its label."""
    data = seeded(0).random((count, 7)) * [5, 4, 3, 255, 255, 255, 13]
    return data.astype(dtype)[:, :6], np.arange(count)


@pytest.mark.parametrize(("axis", "ground"), [("z", [0, 1]), ("y", [0, 2]), ("x", [1, 2])])
def test_a_block_is_all_that_lies_in_a_square_around_a_point(axis, ground):
    scene, rows = room()
    for seed in range(5):
        block, kept = points.RandomBlockCrop(1.5, axis=axis)(scene, rows, rng=seeded(seed))
        moved = points.RandomBlockCrop(1.5, axis=axis, recenter=True)(scene, rng=seeded(seed))
        (center,) = block[(moved[:, ground] == 0).all(axis=1)]
        assert_array_equal(kept, rows[(abs(scene - center)[:, ground] <= 0.75).all(axis=1)])
        assert_array_equal(block, scene[kept])
        assert_array_equal(moved, block - center * np.isin(range(6), ground))


def test_the_steps_give_the_nine_columns_of_pointnets_s3dis_loader():
    crop = points.RandomBlockCrop(1.0, 1025, recenter=True, append_position=True)
    pipeline = points.Compose([crop, points.RandomSample(4096), points.NormalizeColor()])
    scene, rows = room()
    scene[:, :3] -= scene[:, :3].min(axis=0)  # As PointNet prepares its rooms.
    sample, kept = pipeline(scene, rows, rng=seeded(0))
    assert sample.shape == (4096, 9) and len(set(kept)) > 1024
    assert abs(sample[:, :2]).max() <= 0.5
    assert_allclose(np.ptp(sample[:, :3] - scene[kept, :3], axis=0), 0, atol=1e-12)
    assert_array_equal(sample[:, 2], scene[kept, 2])
    assert_array_equal(sample[:, 3:6], scene[kept, 3:] / 255)
    assert_array_equal(sample[:, 6:], scene[kept, :3] / scene[:, :3].max(axis=0))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize(("scale", "shift"), [(-1, 0), (1, -100), (1, 500)])
def test_positions_run_from_0_to_1_wherever_the_scene_lies(scale, shift, dtype):
    scene, rows = room()
    scene = (scene * scale + shift).astype(dtype)
    block, kept = points.RandomBlockCrop(append_position=True)(scene, rows, rng=seeded(0))
    xyz = scene[:, :3].astype(np.float64)
    expected = (xyz - xyz.min(axis=0)) / np.ptp(xyz, axis=0)
    assert block.dtype == dtype
    assert_allclose(block[:, 6:], expected[kept], atol=2 * np.finfo(dtype).eps)


@pytest.mark.parametrize("between", [[], [lambda cloud, label: (cloud * 2, label)]])
@pytest.mark.parametrize("count", [1, 3, 9])
def test_a_tiny_crop_is_read_as_its_scene_was(count, between):
    crop = points.Compose([points.RandomSphereCrop(max_points=count)])
    pipeline = points.Compose([crop, *between, points.RandomSample(8)])
    cloud, label = pipeline(seeded(0).random((100, 32)), np.array([7]))
    assert cloud.shape == (8, 32) and label.tolist() == [7]


@pytest.mark.parametrize(("radius", "most"), [(0.8, None), (None, 500), (0.5, 350), (None, 10**6)])
def test_a_sphere_is_the_nearest_points(radius, most):
    scene, rows = room()
    for seed in range(5):
        step = points.RandomSphereCrop(radius, most, recenter=True)
        moved, kept = step(scene, rows, rng=seeded(seed))
        (center,) = scene[kept][(moved[:, :3] == 0).all(axis=1), :3]
        distances = np.linalg.norm(scene[:, :3] - center, axis=1)
        nearest = distances.argsort()[:most]
        assert_array_equal(kept, np.sort(nearest[distances[nearest] <= (radius or np.inf)]))
        assert_array_equal(moved, scene[kept] - [*center, 0, 0, 0])


def test_ties_in_distance_go_to_the_first():
    kept = points.RandomSphereCrop(max_points=5)(np.ones((50, 3)), np.arange(50))[1]
    assert kept.tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("crop", [points.RandomBlockCrop, points.RandomSphereCrop])
def test_centres_are_uniform_among_the_crops_that_are_large_enough(crop):
    places = np.repeat([0, 10, 20, np.nan], [2, 10, 30, 9])
    scene, rng = places[:, None] * np.ones(3), seeded(0)
    sizes = [len(crop(1.0, min_points=3)(scene, rng=rng)) for _ in range(600)]
    assert set(sizes) == {10, 30}
    assert sizes.count(10) / 600 == pytest.approx(0.25, abs=0.05)
    for count, message in [(31, "no crop of min_points=31"), (52, "got only 51")]:
        with pytest.raises(ValueError, match=message):
            crop(1.0, min_points=count)(scene)
    with pytest.raises(ValueError, match="empty cloud"):
        crop(1.0)(scene[:0])


def test_a_block_crop_does_not_copy_the_scene():
    scene, labels = room(300_000)
    tracemalloc.start()
    points.RandomBlockCrop(0.5, append_position=True)(scene, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < scene.nbytes / 5


@pytest.mark.parametrize("size", [0.3, (0.5, 1, 9)])
@pytest.mark.parametrize(
    "place",
    [
        lambda xyz: xyz - 2,
        lambda xyz: (xyz - 2).astype(np.float32),
        lambda xyz: xyz + 5e6,
        lambda xyz: (xyz + 7e6).astype(np.float32),
        lambda xyz: (xyz * 2).astype(np.uint8),
        lambda xyz: np.vstack([xyz[1:], [[1e12, -1e12, 1e12]]]),  # Too many cells to number.
        lambda xyz: xyz + np.array([1e30, 0, 0]),
    ],
)
def test_voxels_are_those_of_np_unique(place, size):
    scene, rows = room(5000)
    xyz = place(scene[:, :3])
    cells = np.floor(xyz.astype(np.float64) / size)
    unique, first = np.unique(cells, axis=0, return_index=True)
    assert_same(points.VoxelSample(size, "first")(xyz), xyz[np.sort(first)])
    thinned, kept = points.VoxelSample(size)(xyz, rows, rng=seeded(0))
    assert len(kept) == len(unique) and (np.diff(kept) > 0).all()
    assert_array_equal(np.unique(cells[kept], axis=0), unique)
    assert_same(thinned, xyz[kept])


def test_each_point_of_a_voxel_is_as_likely():
    scene, rng = np.array([[0.1, 0, 0], [5, 0, 0], [0.2, 0, 0], [0.3, 0, 0]]), seeded(0)
    kept = [points.VoxelSample(1)(scene, np.arange(4), rng=rng)[1] for _ in range(900)]
    assert_allclose(np.bincount(np.ravel(kept)), [300, 900, 300, 300], atol=45)


def test_voxels_of_few_or_bad_points():
    for count in (0, 1):
        assert points.VoxelSample(1)(np.ones((count, 3))).shape == (count, 3)
    with pytest.raises(ValueError, match="NaN"):
        points.VoxelSample(1)(np.full((5, 3), np.nan))
    with pytest.raises(ValueError, match="above 0"):
        points.VoxelSample(0)


@every_step
def test_a_batch_is_refused_and_a_class_passes(step):
    with pytest.raises(ValueError, match=r"a batch of 2.*in the dataset"):
        step(np.ones((2, 50, 3)))
    assert step(room()[0], 7)[1] == 7


@every_step
def test_tensors_and_memory_maps_give_what_arrays_give(step, tmp_path):
    scene, labels = room(dtype=np.float32)
    expected = step(scene, labels, rng=seeded(0))
    np.save(tmp_path / "room.npy", scene)
    assert_same(step(np.load(tmp_path / "room.npy", "r"), labels, rng=seeded(0)), expected)
    pytest.importorskip("torch")
    to_tensor = points.ToTensor()
    assert_same(step(*to_tensor(scene, labels), rng=seeded(0)), to_tensor(*expected))
