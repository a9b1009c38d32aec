"""What is reported in one file, and what is left alone."""

import pytest

from picklable_transforms.codemod import rewrite_source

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
        "class A: pass\nclass A: pass\nA()",
        "class A: pass\nclass A(A): pass",
        "if __name__ in {'__main__'}:\n    list(DataLoader(d, num_workers=2))",
        "if __name__ != '__main__': pass\nelse: list(DataLoader(d, num_workers=2))",
        "is_main = __name__ == '__main__'\nif is_main and a: list(DataLoader(d, num_workers=2))",
        "if mp.current_process().name == 'MainProcess': list(DataLoader(d, num_workers=2))",
        "def make(): return Compose([lambda x: x])\n"
        + in_dataset("return make()(path)", "__call__"),
        in_dataset("self.rows = list(line for line in path)"),
        in_dataset("self.rows = (line for line in path)", "__iter__"),
        "import glob\n" + in_dataset("self.files = glob.glob(path)"),
        "import webdataset as wds\nloader = wds.WebLoader(d).map(lambda batch: batch)",
        "def start(_): info().dataset.f = open(p)\nDataLoader(d, worker_init_fn=start)",
        "loader = DataLoader(data, num_workers=2)\nprint(len(loader))",
        "steps = Compose([lambda x: x])\nprint(steps(1))",
        "# ruff: noqa\nsteps = Compose([lambda x: x])",
        "steps = Compose([lambda x: x])\n# picklable-transforms: noqa: PKL002, PKL001",
        "DataLoader(data, num_workers=0, collate_fn=lambda b: b)",
        "import torch\ntorch.utils.data.DataLoader(MyDataset(lambda x: x), collate_fn=lambda b: b)",
        "def make(n=0): return DataLoader(d, num_workers=n, collate_fn=lambda b: b)\nmake()",
        "data = MyDataset(transform=Compose([lambda x: x]))\nprint(len(data), data[0])",
        in_dataset("self.f = path") + "\ndata = Data(lambda x: x)\nprint(data[0])",
        in_dataset("self.f = lambda x: x") + "\nDataLoader(Data(1), num_workers=0)",
        "from torch.utils.data import TensorDataset as D\nsetattr(D, 'transform', lambda s: 1)",
        "monkeypatch.setattr(dataset, 'transform', lambda x: x)",
        "import threading\nthreading.Thread(target=lambda: 1)",
        "from multiprocessing.pool import ThreadPool\nThreadPool().map(lambda x: x, d)",
        "from multiprocessing.dummy import Pool\nPool().map(lambda x: x, d)",
        "from concurrent import futures\nfutures.ThreadPoolExecutor().submit(lambda: 1)",
        "from multiprocess import Pool\nPool().map(lambda x: x, d)",
        "import multiprocessing as mp\nmp.Pool().apply_async(abs, [1], callback=lambda r: r)",
        "import multiprocessing as mp\nmp.get_context('fork').Process(target=lambda: 1)",
        "import multiprocessing as mp\nmp.Pool().map(abs, map(lambda x: x, d))",
        "def make(): return MyDataset(lambda x: x)\nDataLoader(make(), num_workers=0)",
        "list(DataLoader(d, **({'num_workers': 0} if cuda else {})))",
        "import yaml\nfor item in yaml.Loader(stream): pass",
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
        (in_dataset("if path: self.f = lambda x: x\nelse: self.f = path"), "PKL001"),
        (in_dataset("if a: self.f = a\nelif b: self.f = lambda x: x\nelse: self.f = b"), "PKL001"),
        (in_dataset("try: self.f = lambda x: x\nexcept E: self.f = None"), "PKL001"),
        ("# ruff: noqa: E731\nsteps = Compose([lambda x: x])", "PKL001"),
        (
            "from picklable_transforms import augment as A\nt = A.Compose([T.Lambda(lambda x: x)])",
            "PKL001",
        ),
        ("import torch_geometric as g\nlist(g.loader.LinkLoader(d, num_workers=2))", "PKL007"),
        ("import torch_geometric as g\nlist(g.loader.NeighborSampler(d, num_workers=2))", "PKL007"),
        ("class Batches(DataLoader): pass\nlist(Batches(d, num_workers=2))", "PKL007"),
        ("class Batches(DataLoader): pass\nBatches(d, 1, 0, 0, 0, 2, lambda b: b)", "PKL001"),
        ("def make(n=0): return DataLoader(d, num_workers=n, collate_fn=lambda b: b)", "PKL001"),
        ("d = MyDataset(lambda x: x)\nDataLoader(d, num_workers=0)\nrandom_split(d)", "PKL001"),
        ("a = DataLoader(MyDataset(lambda x: x), num_workers=0)\nDataLoader(a.dataset)", "PKL001"),
        ("import multiprocessing as mp\nmp.Process(target=lambda: 1)", "PKL001"),
        ("from multiprocessing import Process\nProcess(target=f, args=[lambda: 1])", "PKL001"),
        ("import multiprocessing as mp\nwith mp.Pool() as p: p.imap(lambda x: x, d)", "PKL001"),
        ("import multiprocessing as m\nm.get_context('fork').Pool().map(lambda x: x, d)", "PKL001"),
        ("import multiprocessing as mp\nmp.Pool(2, initializer=lambda: 1)", "PKL001"),
        ("import multiprocessing as mp\nmp.Queue().put(lambda: 1)", "PKL001"),
        (
            "from multiprocessing import Pool\nwith closing(Pool()) as p: p.map(lambda x: x)",
            "PKL001",
        ),
        (
            "from concurrent.futures import ProcessPoolExecutor as E\n"
            "loop.run_in_executor(E(), lambda: 1)",
            "PKL001",
        ),
        ("import torch.multiprocessing as mp\nmp.spawn(lambda rank: 1)", "PKL001"),
        (
            "from concurrent.futures import ProcessPoolExecutor as E\n"
            + in_function("def work(): pass\nwith E() as pool: pool.submit(work)"),
            "PKL002",
        ),
        (
            "from multiprocessing import Process\nclass P(Process):\n"
            "    def __init__(self): self.f = lambda: 1",
            "PKL001",
        ),
        (in_dataset("self.f = lambda x: x") + "\nDataLoader(other, num_workers=0)", "PKL001"),
        ("d = make(target_transform=lambda y: y)", "PKL001"),
        ("train.dataset.prepare = lambda x: x", "PKL001"),
        ("steps = Compose([lambda x: x])  # noqa: PKL002", "PKL001"),
        ("def get_collate(k):\n    def collate(b): return b\n    return collate", "PKL002"),
        (in_function("class Data(Dataset): pass\nreturn Data"), "PKL003"),
        ("if __name__ == '__main__':\n    class Data(Dataset): pass", "PKL004"),
        ("class A: pass\nfirst = A()\nclass A: pass", "PKL005"),
        ("from torch.utils.data import DataLoader as DL\nlist(DL(d, num_workers=2))", "PKL007"),
        ("if __name__ == '__main__' or a: list(DataLoader(d, num_workers=2))", "PKL007"),
        ("with open(p) as f:\n    Data(f)\n" + in_dataset("self.file = path"), "PKL006"),
        ("make = DataLoader\nlist(make(d, num_workers=2))", "PKL007"),
        ("from engine import train\ntrain(model, DataLoader(d, num_workers=2))", "PKL007"),
        (
            in_function("class Indexed(k):\n    def __getitem__(self, i): pass\nreturn Indexed"),
            "PKL003",
        ),
        (in_dataset("self.rows = (line for line in path)"), "PKL008"),
        ("def rows(): yield 1\n" + in_dataset("self.rows = rows()"), "PKL008"),
        ("from pathlib import Path\n" + in_dataset("self.files = Path(path).glob('*')"), "PKL008"),
        ("import webdataset as wds\nd = wds.DataPipeline(a, wds.select(lambda s: s))", "PKL001"),
        ("import webdataset as wds\nsteps = [wds.map_dict(text=lambda s: s)]", "PKL001"),
        (
            "import webdataset as wds\nd = wds.WebDataset(u)\nd = d.map_tuple(f, lambda y: y)",
            "PKL001",
        ),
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
        ("t = Compose([lambda x: x * k])\nk = 2", "unsafe", "`k` is rebound on line 7"),
        ("return Compose([lambda x: x * i for i in k])", "unsafe", "loop"),
        ("while flag:\n    k += 1\n    flag.transform = lambda x: k", "unsafe", "loop"),
        ("if flag:\n    j = 1\nreturn Compose([lambda x: j])", "unsafe", "may have no value"),
        (
            "def bump():\n    nonlocal k\n    k += 1\nreturn Compose([lambda x: k])",
            "unsafe",
            "`nonlocal`",
        ),
        ("return Compose([lambda x, boxes=k: x])", "unsafe", "by position"),
        ("return Compose([Lambda(lambda x: x * k)])", "none", "real functions"),
        ("def f(x): return x\nf.calls = 0\nreturn Compose([f])", "unsafe", "attributes"),
        ("class Data(Dataset):\n    cache = {}", "unsafe", "shared"),
        ("class Data(Dataset):\n    size = CONFIG['size']", "unsafe", "computed once"),
        ("class Data(Dataset):\n    def f(self, *, seen=[]): pass", "unsafe", "shared"),
        ("f = lambda x, k=k: x\nf(1, 2)\nreturn Compose([f])", "unsafe", "by position"),
        ("f = lambda x: k\nprint(f.__name__)\nreturn Compose([f])", "unsafe", "attributes"),
        ("f = lambda x: x\nseen = {f: 1}\nreturn Compose([f])", "unsafe", "compared"),
        ("f = lambda x: k\nfunctools.update_wrapper(f, k)\nCompose([f])", "unsafe", "attributes"),
        ("f = lambda x: k\nregister(f)\nreturn Compose([f])", "unsafe", "may inspect it"),
        ("t = Compose([lambda x: k])\nAveragedModel(t)", "unsafe", "deep-copy"),
        ("class Data(Dataset):\n    def f(cls): cls.count = 1", "unsafe", "shared"),
        ("global g\ng = k\nreturn Compose([lambda x: g])", "unsafe", "not set at import"),
        ("with suppress(E):\n    j = k()\nreturn Compose([lambda x: j])", "unsafe", "no value"),
        ("f = lambda x: x\nk.remove(f)\nreturn Compose([f])", "unsafe", "compared"),
        ("f = lambda s, x: x\nk.dataset.f = MethodType(f, k)\nCompose([f])", "none", "bound"),
        ("flag.transform = lambda self, x: k", "none", "method"),
        ("if k:\n    import a\nreturn Compose([lambda x: k and a.f(x)])", "none", "only sometimes"),
        ("class Data(optional.Dataset): pass", "none", "needs `optional`"),
        ("return Lambda(lambda x: x * k)", "none", "real functions"),
        ("t = Compose([lambda x: x * j])\nj = 2", "none", "no value yet"),
        ("def f(x):\n    nonlocal k\n    k += 1\nreturn Compose([f])", "none", "rebinds `k`"),
        ("@cache\ndef f(x): return x\nreturn Compose([f])", "none", "decorator"),
        ("return Compose([lambda x: eval('k')])", "none", "eval"),
        ("return Compose([lambda x: super().f(x)])", "none", "super"),
        ("class Data(k, Dataset): pass", "none", "needs `k`"),
        ("class Data(Dataset):\n    def f(self): return k", "none", "uses `k`"),
    ],
)
def test_what_could_change_behaviour_is_not_fixed_unasked(body, fixability, reason):
    header = "from torch.utils.data import CONFIG, Dataset\nfrom types import MethodType\n"
    header += "try: import optional\nexcept: pass\n"
    source = header + in_function(body)
    (found,) = findings(source, standalone=True)
    assert found.fixability == fixability
    assert reason in found.message and "worker_context()" in found.message
    assert rewrite_source(source, standalone=True) == source
    assert (rewrite_source(source, unsafe_fixes=True, standalone=True) != source) == (
        fixability == "unsafe"
    )


def test_the_end_of_a_long_function_is_reached():
    body = "steps = [lambda x: x]\n" + "steps.append(abs)\n" * 2000 + "return Compose(steps)"
    assert [found.code for found in findings(in_function(body))] == ["PKL001"]
