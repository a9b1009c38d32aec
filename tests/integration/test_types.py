"""A user's type checker accepts ordinary use of the catalogue, and catches a wrong choice."""

import json
import sys

import pytest

from ..helpers import run_python, write

pytestmark = pytest.mark.slow

PROGRAM = """
    import numpy as np
    import torch
    from torchvision.transforms import InterpolationMode

    import picklable_transforms as pt
    from picklable_transforms import augment, points, vision


    class Mine(pt.Transform):
        factor: float = 2

        def __call__(self, image, boxes=None, labels=None, *, rng=None):
            return image * self.factor * pt.random_source(rng).integers(2), boxes, labels


    steps: list[pt.Transform] = [pt.RandomMirror(), Mine(factor=3)]
    pt.Compose(steps)(np.zeros((4, 4, 3)))
    augment.Compose(steps, box_format="xywh")
    points.Compose(steps)
    mixed = [augment.Resize((4, 4), InterpolationMode.BICUBIC), augment.RandomHorizontalFlip()]
    augment.Compose([*mixed, lambda image, target: (image, target)])
    pt.TrainAugmentation(300, np.array([1, 2, 3]), 128)
    points.RandomRotate("z", angle_range=(-1, 1), normals=(6, 7, 8))
    casts = vision.Cast("float32"), vision.Cast(torch.float32), vision.Cast(np.float32)

    augment.Compose(steps, box_format="coco")  # Wrong.
    augment.Resize(4, "cubic")  # Wrong.
    pt.ConvertColor("RGB", "LAB")  # Wrong.
    points.Rotate(1, axis="w")  # Wrong.
    points.FarthestPointSample(8, "fast")  # Wrong.
    points.VoxelSample(1, "best")  # Wrong.
    vision.ConvertMode("rgb")  # Wrong.
    vision.Cast("float")  # Wrong.
    pt.worker_context("fork")  # Wrong.
    pt.install("fork")  # Wrong.
    Mine(factor="3")  # Wrong.
"""


def test_pyright_flags_the_wrong_lines_alone(needs, tmp_path):
    needs("pyright")
    program = write(tmp_path / "program.py", PROGRAM)
    arguments = ["-m", "pyright", "--outputjson", "--pythonpath", sys.executable, program]
    output = run_python(*arguments, cwd=tmp_path, status=1).stdout
    findings = json.loads(output)["generalDiagnostics"]
    lines = program.read_text().splitlines()
    flagged = {lines[finding["range"]["start"]["line"]] for finding in findings}
    assert flagged == {line for line in lines if line.endswith("# Wrong.")}
