"""Seeding again pairs an image with its mask, and all other draws differ."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch.utils.data import DataLoader
from torchvision.transforms import v2

from picklable_transforms import augment as T

from ...helpers import noise, run_python, seeded
from ..scenes import Invert, Tilt

IMAGE = torch.from_numpy(noise(90, 120)).permute(2, 0, 1).contiguous()
CROP = T.Compose([T.RandomCrop(30), T.RandomHorizontalFlip()])
NEW_SEEDS = itertools.count(2000)
PIPELINES = {
    "ours": CROP,
    "borrowed": T.Compose([T.ToImage(), v2.RandomCrop(60), CROP, v2.RandomRotation(30)]),
    "a user's": T.Compose([Tilt(), lambda image, rng: image.roll(int(rng.integers(99)), 2)]),
    "one by one": torch.nn.Sequential(T.RandomCrop(60), T.RandomCrop(30)),
}


def restoring_torch(seed):
    """Puts torch back in the middle of its stream."""
    generator = torch.Generator().manual_seed(torch.initial_seed())
    torch.rand(1000 + 50 * seed, generator=generator)
    torch.set_rng_state(generator.get_state())


def restoring_numpy(seed):
    np.random.set_state(np.random.RandomState([seed, 1]).get_state())


SEEDERS = {
    "torch": torch.manual_seed,
    "numpy": np.random.seed,
    "both": lambda seed: (random.seed(seed), np.random.seed(seed), torch.manual_seed(seed)),
    "both, unlike": lambda seed: (np.random.seed(seed + 1), torch.manual_seed(seed)),
    "torch, numpy anew": lambda seed: (
        np.random.seed(random.getrandbits(30)),
        torch.manual_seed(seed),
    ),
    "numpy, then a draw": lambda seed: (np.random.seed(seed), np.random.rand()),
    "torch's state": restoring_torch,
    "numpy's state": restoring_numpy,
}


def pair(transform, seed_again, seed):
    results = []
    for _ in range(2):
        seed_again(seed)
        results.append(transform(IMAGE).numpy().tobytes())
    return results


@pytest.mark.parametrize("before", [torch.manual_seed, np.random.seed], ids=["torch", "numpy"])
@pytest.mark.parametrize("seed_again", SEEDERS.values(), ids=SEEDERS)
@pytest.mark.parametrize("transform", PIPELINES.values(), ids=PIPELINES)
def test_seeding_again_pairs(transform, seed_again, before):
    torch.manual_seed(1000)
    CROP(IMAGE)
    before(next(NEW_SEEDS))
    assert len({transform(IMAGE).numpy().tobytes() for _ in range(5)}) == 5
    firsts, seconds = zip(*(pair(transform, seed_again, seed) for seed in range(8)), strict=True)
    assert firsts == seconds and len(set(firsts)) == 8


def test_a_mask_for_the_kernels_pairs_with_an_image_for_the_engine():
    for seed_again in (torch.manual_seed, np.random.seed):
        seed_again(5)
        image = CROP(IMAGE)
        seed_again(5)
        assert torch.equal(CROP(IMAGE[0]), image[0])
    assert torch.equal(CROP(IMAGE[0], rng=seeded(1)), CROP(IMAGE, rng=seeded(1))[0])


@pytest.mark.parametrize("seed", range(10))
def test_torchs_seed_gives_torchvisions_draws(seed):
    def run(home):
        steps = [
            home.RandomZoomOut(),
            home.RandomCrop(100, 4, pad_if_needed=True),
            home.RandomApply([home.ColorJitter(0.3, 0.3, 0.3, 0.1)], 0.8),
            home.RandomOrder([home.RandomVerticalFlip(), home.RandomGrayscale(0.5), home.Pad(1)]),
            home.RandomAffine(0, (0.2, 0.1)),
            home.RandomResizedCrop(32),
        ]
        torch.manual_seed(seed)
        return home.Compose(steps)(IMAGE / 255), torch.rand(1)

    for ours, theirs in zip(run(T), run(v2), strict=True):
        assert_allclose(ours, theirs, atol=1e-3)


def test_a_given_generator_reaches_borrowed_steps_and_leaves_torchs_alone():
    inner = torch.nn.Sequential(v2.RandomApply([v2.RandomCrop(40)], 0.9), torch.nn.Dropout())
    pipeline, state = (
        T.Compose([CROP.transforms[1], T.GaussianBlur(5), inner]),
        torch.get_rng_state(),
    )
    results = [pipeline(IMAGE / 255, rng=seeded(seed)).numpy().tobytes() for seed in (0, 1, 0)]
    assert results[0] == results[2] != results[1]
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.slow
@pytest.mark.parametrize("line", ["torch.manual_seed(3)", "np.random.seed(3); np.random.rand()"])
def test_either_seed_repeats_a_whole_program(line):
    program = (
        f"import numpy as np, torch; from picklable_transforms import augment as T; {line}\n"
        "print([T.RandomCrop(1)(np.arange(10000.0).reshape(100, 100)).item() for _ in range(9)])"
    )
    assert run_python("-c", program).stdout == run_python("-c", program).stdout


class Crops:
    def __init__(self, seed_again=None):
        self.seed_again = seed_again

    def __len__(self):
        return 4

    def __getitem__(self, index):
        if self.seed_again:
            return pair(CROP, SEEDERS[self.seed_again], index + 100)
        return CROP(IMAGE).numpy().tobytes()


def seed_by_id(worker):
    np.random.seed(worker)


@pytest.mark.parametrize("init", [None, seed_by_id])
def test_workers_and_epochs_differ(init):
    np.random.seed(0)
    CROP(IMAGE)
    loader = DataLoader(Crops(), None, num_workers=2, worker_init_fn=init)
    assert len({*loader, *loader}) == 8


@pytest.mark.parametrize("seed_again", ["torch", "numpy"])
def test_a_seed_for_each_sample_gives_the_same_in_workers(seed_again):
    torch.manual_seed(1)
    CROP(IMAGE)
    dataset = Crops(seed_again)
    expected = [dataset[index] for index in range(4)]
    assert list(DataLoader(dataset, None, num_workers=2, collate_fn=list)) == expected


def test_steps_that_draw_nothing_do_not_shift_the_draws():
    longer = T.Compose([T.Lambda(abs), torch.nn.Identity(), T.ToImage(), CROP])
    assert pair(longer, np.random.seed, 11)[1] == pair(CROP, np.random.seed, 11)[0]


@pytest.mark.parametrize("seed_again", [torch.manual_seed, np.random.seed])
def test_a_users_colour_step_that_draws_nothing_does_not_either(seed_again):
    longer = T.Compose([Invert(), Invert(), CROP])
    assert pair(longer, seed_again, 12)[1] == pair(CROP, seed_again, 12)[0]


def test_threads_get_their_own_draws():
    def stays_inside(side):
        return all(T.RandomCrop(8)(np.ones((side, side))).all() for _ in range(1000))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(stays_inside, [9, 40, 10, 80]))
