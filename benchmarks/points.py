"""Point-cloud transforms against the loops that they replace."""

from functools import partial

import fpsample
import numpy as np
from timing import peak_megabytes, race, report

from picklable_transforms import points


def textbook_farthest(cloud, n):
    chosen = np.zeros(n, int)
    nearest = np.full(len(cloud), 1e10)
    latest = np.random.randint(len(cloud))
    for index in range(n):
        chosen[index] = latest
        distance = ((cloud - cloud[latest]) ** 2).sum(-1)
        closer = distance < nearest
        nearest[closer] = distance[closer]
        latest = nearest.argmax()
    return cloud[chosen]


def per_cloud_loop(batch):
    batch = batch.copy()
    for cloud in batch:
        cloud[np.random.random(len(cloud)) <= np.random.random() * 0.875] = cloud[0]
        cloud *= np.random.uniform(0.8, 1.25)
        cloud += np.random.uniform(-0.1, 0.1, 3)
    return batch


def farthest(count):
    cloud = np.random.random((count, 3)).astype(np.float32)
    exact, bucket = points.FarthestPointSample(1024), points.FarthestPointSample(1024, "bucket")
    np.random.seed(0)
    expected = textbook_farthest(cloud, 1024)
    np.random.seed(0)
    np.testing.assert_array_equal(exact(cloud), expected)
    contenders = {
        "FarthestPointSample": lambda: exact(cloud),
        'with method="bucket"': lambda: bucket(cloud),
        "fpsample.fps_sampling": lambda: fpsample.fps_sampling(cloud, 1024),
        "textbook NumPy loop": lambda: textbook_farthest(cloud, 1024),
    }
    report(f"{count:,} points to 1,024", race(contenders, calls=1, rounds=5))
    print(f"Peak memory: {peak_megabytes(lambda: exact(cloud)):.1f} MB")


def batched(count):
    batch = np.random.random((32, count, 3)).astype(np.float32)
    ours = points.Compose([points.RandomPointDropout(), points.RandomScale(), points.RandomShift()])
    contenders = {"Compose": lambda: ours(batch), "per-cloud loop": lambda: per_cloud_loop(batch)}
    report(f"Dropout, scale and shift of 32 x {count:,} x 3", race(contenders, calls=20))
    print(f"Peak memory: {peak_megabytes(lambda: ours(batch)):.1f} MB")


def pointnets_block(room, labels):
    """The mask of its S3DIS loader, for a block of 1 m, and the rows that it selects."""
    x, y = room[np.random.choice(len(room)), :2]
    xs, ys = room[:, 0], room[:, 1]
    rows = np.where((xs >= x - 0.5) & (xs <= x + 0.5) & (ys >= y - 0.5) & (ys <= y + 0.5))[0]
    return room[rows], labels[rows]


def unique_voxels(room, labels):
    rows = np.unique(
        np.floor(room[:, :3] / np.full(3, 0.04)).astype(int), axis=0, return_index=True
    )[1]
    return room[rows], labels[rows]


def scene(count, dtype):
    """A room of 8 x 6 x 3 m, held as that loader holds it: as views of one N x 7 array."""
    data = (np.random.random((count, 7)) * [8, 6, 3, 255, 255, 255, 13]).astype(dtype)
    sample, title = (data[:, :6], data[:, 6]), f"{count:,} {dtype} points"
    block, voxels = points.RandomBlockCrop(), points.VoxelSample(0.04)
    crops = {
        "RandomBlockCrop": block,
        "PointNet's mask": pointnets_block,
        "with append_position": points.RandomBlockCrop(recenter=True, append_position=True),
        "RandomSphereCrop(1.0)": points.RandomSphereCrop(1.0),
    }
    samplers = {"VoxelSample": voxels, "np.unique(axis=0)": unique_voxels}
    assert len(voxels(*sample)[0]) == len(unique_voxels(*sample)[0])
    for steps, calls, rounds in [(crops, 5, 15), (samplers, 1, 3)]:
        contenders = {name: partial(step, *sample) for name, step in steps.items()}
        report(title, race(contenders, calls, rounds))
        print(f"Peak memory: {peak_megabytes(next(iter(contenders.values()))):.1f} MB")


if __name__ == "__main__":
    for factor in (1, 10):
        farthest(10_000 * factor)
        batched(1024 * factor)
    for dtype in ("float64", "float32"):
        scene(1_000_000, dtype)
