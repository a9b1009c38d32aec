"""What a vision class costs over its lambda, on inputs so small that little else is measured."""

import io
from functools import partial

import torch
from PIL import Image
from timing import race

from picklable_transforms import vision

TENSOR, IMAGE, FILE = torch.rand(1, 4, 4), Image.new("L", (4, 4)), io.BytesIO()
IMAGE.save(FILE, "BMP")
PAIRS = [
    (vision.Add(-0.5), lambda x: x - 0.5, TENSOR),
    (vision.Binarize(0.5), lambda x: (x > 0.5).float(), TENSOR),
    (vision.Cast("float64"), lambda x: x.double(), TENSOR),
    (vision.ConvertMode(), lambda x: x.convert("RGB"), IMAGE),
    (vision.Divide(255), lambda x: x / 255, TENSOR),
    (vision.Expand((3, -1, -1)), lambda x: x.expand(3, -1, -1), TENSOR),
    (vision.Multiply(255), lambda x: x * 255, TENSOR),
    (vision.MultiplyAdd(2, -1), lambda x: x * 2 - 1, TENSOR),
    (vision.OpenImage(), lambda x: Image.open(x).convert("RGB"), FILE),
    (vision.Repeat((3, 1, 1)), lambda x: x.repeat(3, 1, 1), TENSOR),
    (vision.RepeatIfGray(), lambda x: x.repeat(3, 1, 1) if x.shape[0] == 1 else x, TENSOR),
    (vision.Slice(0, 1), lambda x: x[0:1], TENSOR),
    (vision.StackCrops(torch.neg), lambda x: torch.stack([torch.neg(c) for c in x]), [TENSOR] * 5),
    (vision.Unsqueeze(0), lambda x: x.unsqueeze(0), TENSOR),
    (vision.View((-1,)), lambda x: x.view(-1), TENSOR),
]

if __name__ == "__main__":
    torch.set_num_threads(1)
    print("| Class | microseconds over its lambda |\n|---|---|")
    for ours, theirs, x in PAIRS:
        times = race(
            {"ours": partial(ours, x), "lambda": partial(theirs, x)},
            calls=100,
            rounds=300,
            summary=min,
        )
        print(f"| {type(ours).__name__} | {(times['ours'] - times['lambda']) * 1e6:.2f} |")
