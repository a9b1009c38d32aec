import numpy as np
import pytest
import torch

import picklable_transforms as pt

from ..helpers import assert_same, noise

BATCH = [
    (noise(seed=count), np.ones((count, 4), np.float32), np.arange(count), "name")
    for count in (2, 0)
]


def test_first_and_zip():
    assert pt.CollateFirst()(BATCH) is BATCH[0]
    assert_same(pt.CollateZip()(BATCH), tuple(zip(*BATCH, strict=True)))


def test_detection_stacks_images_and_lists_the_rest():
    images, boxes, labels, names = pt.CollateDetection()(BATCH)
    assert_same(images, torch.from_numpy(np.stack([noise(seed=2), noise(seed=0)])))
    assert_same(boxes, [torch.ones(2, 4), torch.ones(0, 4)])
    assert_same(labels, [torch.from_numpy(sample[2]) for sample in BATCH])
    assert names == ["name", "name"]


def test_detection_names_bad_batches():
    with pytest.raises(ValueError, match="one shape"):
        pt.CollateDetection()([(noise(5, 5), None), (noise(6, 6), None)])
    with pytest.raises(TypeError, match="got dict"):
        pt.CollateDetection()([{"image": noise()}])
