"""What the fixes look like."""

import textwrap

import pytest

from picklable_transforms.codemod import rewrite_source

from ..helpers import run_python, write
from .behaviour import cases_in
from .findings import in_dataset, in_function


@pytest.mark.parametrize(
    ("function", "replacement"),
    [
        ("lambda t: t / 255", "_scale"),
        ("lambda t: t * 2 - 1", "_rescale"),
        ("lambda t: t.mul_(255)", "_scale"),
        ("lambda t: (t - 0.5) / 0.5", "_normalize"),
        ("lambda t: (t > 0.5).float()", "_threshold"),
        ("lambda t: t.convert('RGB')", "_convert_to_rgb"),
        ("lambda t: t.view(-1)", "_flatten"),
        ("lambda t: t.repeat(3, 1, 1) if t.shape[0] == 1 else t", "_maybe_repeat_channels"),
        ("lambda t: F.pad(t.unsqueeze(0), (4, 4)).squeeze()", "_pad"),
        ("lambda a: torch.from_numpy(a).float()", "_to_float_tensor"),
        ("lambda a: a[None]", "_add_axis"),
        ("lambda a: a[2:, :3]", "_crop"),
        ("lambda a: a['image']", "_get_image"),
        ("lambda crops: torch.stack([f(crop) for crop in crops])", "_stack_crops"),
        ("lambda t: t * 2, lambda t: t * 255", "_scale, _scale_by_255"),
        ("lambda t: t * k", "partial(_scale, k=k)"),
        ("lambda t, **rest: t * k", "partial(_scale, k)"),
        ("lambda t: torch.flatten(t)", "torch.flatten"),
        ("lambda t: torch.tensor(t, dtype=torch.long)", "partial(torch.tensor, dtype=torch.long)"),
        ("lambda t: torch.unique(t)", "_unique"),  # That function does not pickle.
        ("lambda t: pad(t, k)", "partial(pad, size=k)"),
        ("lambda t: pad(t, size=3)", "partial(pad, size=3)"),
        ("lambda t: pad(t, k.size)", "partial(_pad, k=k)"),  # `k.size` may change.
        ("lambda t: int(t in k.odd)", "partial(_is_in_odd, k=k)"),
        ("lambda t: pad(k, t)", "partial(_pad, k=k)"),
        ("lambda rows: Batch.of(rows)", "Batch.of"),
    ],
)
def test_a_step_is_its_callee_or_is_named_after_what_it_does(function, replacement):
    head = "import torch\nfrom os import sep\ndef pad(image, size): pass\n"
    head += "class Batch:\n    @classmethod\n    def of(cls, rows): pass\n"
    fixed = rewrite_source(head + in_function(f"return Compose([{function}])"))
    assert fixed.endswith(f"([{replacement}])")


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ("to_grey = T.Lambda(lambda x: cv2.cvtColor(x, 6))\nreturn Compose([to_grey])", "_to_grey"),
        ("def f(b): return b[:k]\nreturn DataLoader(k, collate_fn=f)", "_collate"),
        ("def merge(b): return b\nreturn DataLoader(k, collate_fn=merge)", "merge"),
        ("k.dataset.decode = lambda x: x + 1", "_decode"),
        ("return DataLoader(k, collate_fn=lambda b: tuple(zip(*b)))", "_unzip_batch"),
        ("return DataLoader(k, worker_init_fn=lambda i: seed(i))", "_seed_worker"),
        ("k.dataset.counts = defaultdict(lambda: 0)", "_default_counts"),
        ("return MyDataset(transform={'shearX': lambda x: x.f()})", "_shear_x"),
    ],
)
def test_it_is_named_after_what_receives_it(body, name):
    fixed = rewrite_source("import torchvision.transforms as T\n" + in_function(body))
    assert f"\ndef {name}(" in fixed


@pytest.mark.parametrize("title", LOOKS := cases_in("looks_cases.txt"))
def test_the_result_looks_like_the_file(title):
    before, after = LOOKS[title].split("--- becomes\n")
    assert rewrite_source(before) == after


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


def test_a_method_that_an_instance_replaces_is_still_looked_up_at_each_call():
    source = in_dataset("self.convert = lambda x: self.prepare(x)")
    source += "\n    def prepare(self, x): pass\nsetattr(Data(1), 'prepare', str)\n"
    assert "return self.prepare(x)" in rewrite_source(source, unsafe_fixes=True)


def test_equal_lambdas_share_a_definition_only_if_its_name_suits_both():
    source = "MyDataset({'left': lambda x: x.f(), 'right': lambda x: x.f()},"
    source += " lambda x: -x, lambda x: -x)"
    assert rewrite_source(source).endswith("{'left': _left, 'right': _right}, _negate, _negate)")
