"""What the fixes look like."""

import textwrap

import pytest

from picklable_transforms.codemod import rewrite_source

from ..helpers import run_python, write
from .findings import in_function


@pytest.mark.parametrize(
    ("function", "replacement"),
    [
        ("lambda img, boxes=None, labels=None: (img / k, boxes, labels)", "_pt.ScaleStd(k)"),
        ("lambda image, boxes=None, labels=None: (image / k, boxes, labels)", "_pt.ScaleStd(k)"),
        ("lambda img, boxes=None, labels=None: (img / k, labels, boxes)", "_Scale(k)"),
        ("lambda x, boxes=None, labels=None: (x / k, boxes, labels)", "_Scale(k)"),
        ("lambda t: t / 255", "_scale"),
        ("lambda t: t * 2 - 1", "_rescale"),
        ("lambda t: t.mul_(255)", "_mul"),
        ("lambda t: t.convert('RGB')", "_convert_to_rgb"),
    ],
)
def test_a_step_is_an_exact_equivalent_or_is_named_after_what_it_does(function, replacement):
    fixed = rewrite_source(in_function(f"return Compose([{function}])"))
    assert fixed.endswith(f"([{replacement}])")


@pytest.mark.parametrize(
    ("body", "name"),
    [
        (
            "to_grey = T.Lambda(lambda x: cv2.cvtColor(x, 6))\nreturn Compose([to_grey])",
            "def _to_grey(",
        ),
        ("return MyDataset(target_transform=lambda y: int(y in k.odd))", "class _TargetTransform:"),
        ("def f(b): return b[:k]\nreturn DataLoader(k, collate_fn=f)", "class _Collate:"),
        ("k.dataset.decode = lambda x: x + 1", "def _decode("),
        ("return DataLoader(k, collate_fn=lambda b: tuple(zip(*b)))", "def _collate("),
        ("return DataLoader(k, worker_init_fn=lambda i: seed(i))", "def _seed_worker("),
        ("k.dataset.counts = defaultdict(lambda: 0)", "def _default_counts("),
        ("return MyDataset(transform={'val': lambda x: x[0]})", "def _val_transform("),
    ],
)
def test_it_is_named_after_what_receives_it(body, name):
    assert name in rewrite_source("import torchvision.transforms as T\n" + in_function(body))


def test_the_result_is_tidy():
    before = '''\
        #!/usr/bin/env python
        """Docstring."""
        from __future__ import annotations

        # Builds it.
        def build(size):
        \treturn Compose([lambda img: crop(img, size), lambda x: x / 2])
    '''
    after = '''\
        #!/usr/bin/env python
        """Docstring."""
        from __future__ import annotations


        class _Crop:
        \tdef __init__(self, size):
        \t\tself._size = size

        \tdef __call__(self, img):
        \t\treturn crop(img, self._size)


        def _scale(x):
        \treturn x / 2


        # Builds it.
        def build(size):
        \treturn Compose([_Crop(size), _scale])
    '''
    assert rewrite_source(textwrap.dedent(before)) == textwrap.dedent(after)


@pytest.mark.parametrize("head", ["# Copyright 2026.\n", "import os\nfrom steps import *\n"])
def test_an_import_goes_below_a_licence_and_a_star_import(head):
    fixed = rewrite_source(head + "steps = Compose([lambda x: x / k for k in (1, 2)])\n")
    assert fixed.startswith(f"{head}import picklable_transforms")


def test_an_import_that_the_file_has_is_used():
    source = "import picklable_transforms as pt\nsteps = Compose([lambda x: k for k in (1, 2)])\n"
    assert rewrite_source(source) == source.replace("lambda x: k", "pt.from_lambda(lambda x: k)")


def test_renaming_a_shadowed_class_keeps_each_use_on_its_class():
    source = (
        "class A:\n    def f(self): return A\nfirst = A\ndef late(): return A\nclass A(A): pass\n"
    )
    assert rewrite_source(source) == source
    namespace = {}
    exec(rewrite_source(source, unsafe_fixes=True), namespace)
    assert namespace["first"] is namespace["_A"] is namespace["A"]().f() is namespace["A"].__base__
    assert namespace["late"]() is namespace["A"]


def test_what_the_guard_hides_reaches_a_spawned_process(tmp_path):
    source = """
        import multiprocessing

        def build():
            return dict(collate_fn=lambda x: x * factor)["collate_fn"]

        def run(transform):
            for step in transform:
                print(step(3))

        if __name__ == "__main__":
            import math
            factor = 2

            def negate(x):
                return -x

            class Root:
                def __call__(self, x):
                    return x**0.5

            steps = [build(), negate, Root(), lambda x: math.comb(x, factor)]
            context = multiprocessing.get_context("spawn")
            worker = context.Process(target=run, kwargs=dict(transform=steps))
            worker.start()
            worker.join()
    """
    script = write(tmp_path / "script.py", rewrite_source(textwrap.dedent(source)))
    assert run_python(script).stdout.split() == ["6", "-3", str(3**0.5), "3"]
