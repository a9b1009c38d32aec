"""What is reported, what is left alone, and what the fixes look like."""

import textwrap

import pytest

from picklable_transforms.codemod import rewrite_source

from ..helpers import run_python, write
from .findings import findings, in_dataset, in_function


@pytest.mark.parametrize(
    "source",
    [
        in_dataset("self.files = sorted(path, key=lambda p: p.name)"),
        in_dataset("self.files = list(filter(lambda p: p, path))"),
        in_dataset("return Compose([Lambda(lambda x: x + path)])(path)", "__getitem__"),
        in_dataset(
            "t = Compose([lambda x: x])\nreturn run(t, transform=lambda x: x)", "__getitem__"
        ),
        in_dataset("def parse(line): return line\nself.rows = [parse(line) for line in path]"),
        in_function("t = {}\nt[0] = Compose([\n  lambda x: x,\n])\nreturn t[0](k)"),
        in_function("steps = Compose([lambda x: x])\nprint(steps)\nreturn steps(k)"),
        "data = torch.load(path, map_location=lambda storage, where: storage)",
        "data.model.apply(lambda m: init(m))",
        "create_net = lambda num: make(num, data)\nnet = create_net(3)",
        "DataLoader(data, sampler=Weighted(lambda i: i), batch_sampler=Buckets(key=lambda i: i))",
        "schedule = LambdaLR(optimizer, lambda epoch: data)",
        "net = nn.Sequential(Lambda(lambda x: x.view(-1)))",
        "from keras.layers import Lambda\nlayer = Lambda(lambda x: x)",
        "class Net(nn.Module):\n    def __init__(self):\n        self.transform = lambda x: x",
        "import picklable_transforms as pt\nsteps = pt.Compose([lambda *sample: sample])",
        "import picklable_transforms as pt\nDataLoader(collate_fn=pt.from_lambda(lambda b: b))",
        "steps = Compose([lambda x: x])  # noqa: E731, PKL001",
        "steps = Compose([lambda x: x])  # noqa",
        "from picklable_transforms import *\nsteps = Compose([lambda *sample: sample])",
        in_function("@from_lambda\ndef f(x): return x\nreturn Compose([f])"),
        "chain = RunnableLambda(lambda data: data)",
        "if __name__ == '__main__':\n    def report(data): pass\n    report(1)",
        "import h5py\n" + in_dataset("self.file = h5py.File(path)", "__getitem__"),
        "import h5py\n" + in_dataset("file = h5py.File(path)\nself.x = file['x'][:]"),
        "import lmdb\n" + in_dataset("self.env = lmdb.open(path)\nself.n = 1\nself.env = None"),
        "for batch in DataLoader(data, num_workers=0): pass",
        "if __name__ == '__main__':\n    for batch in DataLoader(data, num_workers=2): pass",
    ],
)
def test_harmless_code_is_left_alone(source):
    assert not findings(source)


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ("import albumentations as A\nA.Lambda(image=lambda x, **k: x)", "PKL001"),
        (
            "from monai.transforms import CropForegroundd as C\nt = C('k', select_fn=lambda x: x)",
            "PKL001",
        ),
        (
            "from torchvision import datasets\nd = datasets.SVHN('.', 'train', lambda x: x)",
            "PKL001",
        ),
        ("d = ImageFolder('.', loader=lambda path: path)", "PKL001"),
        ("d = d.with_transform(lambda x: x)", "PKL001"),
        ("d = wds.WebDataset(url).decode().map(lambda x: x)", "PKL001"),
        ("d = MyDataset()\nd.post = lambda x: x", "PKL001"),
        (in_dataset("setattr(self, path, lambda x: x)"), "PKL001"),
        ("def loader(): return DataLoader(d, num_workers=2)\nlist(tqdm.tqdm(loader()))", "PKL007"),
        ("d = make(target_transform=lambda y: y)", "PKL001"),
        ("train.dataset.prepare = lambda x: x", "PKL001"),
        ("steps = Compose([lambda x: x])  # noqa: PKL002", "PKL001"),
        ("def get_collate(k):\n    def collate(b): return b\n    return collate", "PKL002"),
        (in_function("class Data(Dataset): pass\nreturn Data"), "PKL003"),
        ("if __name__ == '__main__':\n    class Data(Dataset): pass", "PKL004"),
        ("class A: pass\nclass A: pass", "PKL005"),
        ("import h5py\n" + in_dataset("file = h5py.File(path)\nself.x = file['x']"), "PKL006"),
        ("import lmdb\n" + in_dataset("self.env = lmdb.open(path)"), "PKL006"),
        ("loader = DataLoader(data, num_workers=2)\nfor i, b in enumerate(loader): pass", "PKL007"),
        (
            "def f(l): next(iter(l))\ndef main(): f(DataLoader(d, num_workers=n))\nmain()",
            "PKL007",
        ),
    ],
)
def test_is_found(source, code):
    assert [found.code for found in findings(source)] == [code]


@pytest.mark.parametrize(
    "source", ["Pipe([lambda x: x])", "run(hook=lambda x: x)", "a.hook = lambda x: x"]
)
def test_own_sinks(source):
    assert not findings(source)
    assert findings(source, sinks=frozenset(["Pipe", "hook"]))


@pytest.mark.parametrize(
    ("body", "fixability", "reason"),
    [
        ("t = Compose([lambda x: x * k])\nk = 2", "unsafe", "`k` is rebound on line 6"),
        ("return Compose([lambda x: x * i for i in k])", "unsafe", "loop"),
        ("while flag:\n    k += 1\n    flag.transform = lambda x: k", "unsafe", "loop"),
        ("if flag:\n    j = 1\nreturn Compose([lambda x: j])", "unsafe", "may have no value"),
        (
            "def bump():\n    nonlocal k\n    k += 1\nreturn Compose([lambda x: k])",
            "unsafe",
            "`nonlocal`",
        ),
        ("return Compose([lambda x, boxes=k: x])", "unsafe", "by position"),
        ("return Compose([Lambda(lambda x: x * k)])", "unsafe", "real functions"),
        ("def f(x): return x\nf.calls = 0\nreturn Compose([f])", "unsafe", "attributes"),
        ("class Data(Dataset):\n    cache = {}", "unsafe", "shared"),
        ("class Data(Dataset):\n    size = CONFIG['size']", "unsafe", "computed once"),
        ("class Data(Dataset):\n    def f(self, *, seen=[]): pass", "unsafe", "shared"),
        ("f = lambda x, k=k: x\nf(1, 2)\nreturn Compose([f])", "unsafe", "by position"),
        ("f = lambda x: k\nprint(f.__name__)\nreturn Compose([f])", "unsafe", "attributes"),
        ("global g\ng = k\nreturn Compose([lambda x: g])", "unsafe", "`global`"),
        ("with suppress(E):\n    j = k()\nreturn Compose([lambda x: j])", "unsafe", "no value"),
        ("Data.transform = lambda self, x: k", "none", "method"),
        ("if k:\n    import a\nreturn Compose([lambda x: k and a.f(x)])", "none", "sometimes"),
        ("class Data(optional.Dataset): pass", "none", "needs `optional`"),
        ("return Lambda(lambda x: x * k)", "none", "real functions"),
        ("t = Compose([lambda x: x * j])\nj = 2", "none", "no value yet"),
        ("def f(x):\n    nonlocal k\n    k += 1\nreturn Compose([f])", "none", "nonlocal"),
        ("@cache\ndef f(x): return x\nreturn Compose([f])", "none", "decorator"),
        ("return Compose([lambda x: eval('k')])", "none", "eval"),
        ("return Compose([lambda x: super().f(x)])", "none", "super"),
        ("class Data(k, Dataset): pass", "none", "needs `k`"),
        ("class Data(Dataset):\n    def f(self): return k", "none", "uses `k`"),
    ],
)
def test_what_could_change_behaviour_is_not_fixed_unasked(body, fixability, reason):
    header = "from data import CONFIG, Dataset\ntry: import optional\nexcept: pass\n"
    source = header + in_function(body)
    (found,) = findings(source, standalone=True)
    assert found.fixability == fixability
    assert reason in found.message and "worker_context()" in found.message
    assert rewrite_source(source, standalone=True) == source
    assert (rewrite_source(source, unsafe_fixes=True, standalone=True) != source) == (
        fixability == "unsafe"
    )


@pytest.mark.parametrize(
    ("function", "replacement"),
    [
        ("lambda img, boxes=None, labels=None: (img / k, boxes, labels)", "ScaleStd(k)"),
        ("lambda img, boxes=None, labels=None: (img / k, labels, boxes)", "_Scale(k)"),
        ("lambda wav, rate, name: (wav / k, rate, name)", "_Scale(k)"),
        ("lambda t: k(t)", "k"),
        ("lambda t: k(t, 1)", "_ApplyK(k)"),
        ("lambda t: t*2 - 1", "vision.MultiplyAdd(2, -1)"),
        ("lambda t: t/255.", "vision.Divide(255.0)"),
        ("lambda t: t * (1/255)", "_scale"),
        ("lambda t: t / 0", "_scale"),
        ("lambda t: t.mul_(255)", "_mul"),
        ("lambda t: t.view(-1)", "vision.View([-1])"),
        ("lambda t: t.flatten()", "_flatten"),
        ("lambda t: t.repeat(3,1,1)", "vision.Repeat([3, 1, 1])"),
        ("lambda t: t.expand(3,-1,-1)", "vision.Expand([3, -1, -1])"),
        ("lambda t: t.convert('RGB')", 'vision.ConvertMode("RGB")'),
    ],
)
def test_only_exact_equivalents_become_catalogue_classes(function, replacement):
    assert rewrite_source(in_function(f"return Compose([{function}])")).endswith(
        f"([{replacement}])"
    )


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

        from picklable_transforms import vision


        class _Crop:
        \tdef __init__(self, size):
        \t\tself.size = size

        \tdef __call__(self, img):
        \t\treturn crop(img, self.size)


        # Builds it.
        def build(size):
        \treturn Compose([_Crop(size), vision.Divide(2)])
    '''
    assert rewrite_source(textwrap.dedent(before)) == textwrap.dedent(after)


def test_an_import_goes_below_a_licence_and_a_star_import():
    step = "steps = Compose([lambda x: x / 2])\n"
    for head in ("# Copyright 2026.\n", "import os\nfrom .steps import *\n"):
        assert rewrite_source(head + step).startswith(f"{head}from picklable_transforms import")


def test_renaming_a_shadowed_class_keeps_each_use_on_its_class():
    source = (
        "class A:\n    def f(self): return A\nfirst = A\ndef late(): return A\nclass A(A): pass\n"
    )
    assert rewrite_source(source) == source
    namespace = {}
    exec(rewrite_source(source, unsafe_fixes=True), namespace)
    assert namespace["first"] is namespace["A2"] is namespace["A"]().f() is namespace["A"].__base__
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
