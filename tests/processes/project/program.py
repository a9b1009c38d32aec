"""A program written for fork, with no guard. Each case holds under fork, and for copies."""

import concurrent.futures
import contextlib
import csv
import ctypes
import functools
import gc
import importlib
import io
import json
import mmap
import os
import random
import signal
import sys
import threading
import time
import traceback
from pathlib import Path

import numpy as np

mp = importlib.import_module(sys.argv[1])
managers = importlib.import_module(f"{sys.argv[1]}.managers")
pools = importlib.import_module(f"{sys.argv[1]}.pool")
connection = importlib.import_module(f"{sys.argv[1]}.connection")

with open("runs", "a") as runs:
    runs.write("x")

CASES = {}
SIZE = 224
LARGE = np.arange(1 << 20)
WAIT = 120
UNUSED = (number for number in range(3))  # It cannot be sent, and no process may mind.
queue, lock, counter, (ours, theirs) = mp.Queue(), mp.Lock(), mp.Value("i"), mp.Pipe()
shared = np.frombuffer(mp.RawArray(ctypes.c_double, 2))


def case(function):
    CASES[function.__name__] = function


def finished(*processes):
    for process in processes:
        process.start()
    for process in processes:
        process.join(WAIT)
    return [process.exitcode for process in processes]


def in_process(function, context=mp):
    process = context.Process(target=lambda: queue.put(function()))
    process.start()
    result = queue.get(timeout=WAIT)
    process.join()
    return result


def size(_=None):
    return SIZE


def set_size(value):
    global SIZE
    SIZE = value


def look_up(index):
    return int(LARGE[index])


def pid(_=None):
    return os.getpid()


@case
def closures_and_the_globals_as_they_are_at_the_start():
    processes = []
    for value in (1, 2, 3):
        set_size(value)
        processes.append(mp.Process(target=lambda: queue.put((SIZE, value))))  # noqa: B023
        processes[-1].start()
    set_size(0)
    assert sorted(queue.get(timeout=WAIT) for _ in processes) == [(1, 1), (2, 2), (3, 3)]
    assert [process.join() or process.exitcode for process in processes] == [0, 0, 0]


@case
def shared_objects_as_globals():
    def work():
        with lock:
            counter.value += 1
            shared[1] += 2
        theirs.send(theirs.recv() + 1)

    counter.value = 0
    ours.send(10), ours.send(10)
    assert finished(mp.Process(target=work), mp.Process(target=work)) == [0, 0]
    assert (counter.value, shared[1], ours.recv(), ours.recv()) == (2, 4, 11, 11)


@case
def a_subclass_with_shared_attributes_and_itself_among_them():
    class Worker(mp.Process):
        def __init__(self):
            super().__init__(name="own", daemon=True)
            self.tasks, self.done, self.total = mp.JoinableQueue(), mp.Event(), mp.Array("i", 1)
            self.step, self.method = self.add, "an attribute of the user's"

        def add(self, number):
            assert mp.current_process() is self and (self.name, self.daemon) == ("own", True)
            assert self.pid == os.getpid() and mp.parent_process().pid == parent
            self.total[0] += number

        def run(self):
            self.step(self.tasks.get())
            self.tasks.task_done(), self.done.set()

    worker, parent = Worker(), os.getpid()
    worker.tasks.put(5)
    assert finished(worker) == [0]
    worker.tasks.join()
    assert worker.done.is_set() and worker.total[:] == [5]


@case
def methods_of_locks_shared_structures_and_subclasses_of_queues():
    class Point(ctypes.Structure):
        _fields_ = [("x", ctypes.c_int)]

    class Labelled(type(queue)):
        def put(self, item):
            super().put((self.label, item))

    def work():
        point.x *= 2
        labelled.put(1)
        acquire(), reentrant.acquire(), reentrant.release(), reentrant.release()

    point, labelled = mp.Value(Point, 3), Labelled(ctx=mp.get_context())
    semaphore, reentrant = mp.Semaphore(0), mp.RLock()
    acquire, labelled.label = reentrant.acquire, "a"
    labelled.put(0)
    assert labelled.get(timeout=WAIT) == ("a", 0)
    assert finished(mp.Process(target=work), mp.Process(target=semaphore.release)) == [0, 0]
    assert (point.x, labelled.get(timeout=WAIT), semaphore.acquire(False)) == (6, ("a", 1), True)


@case
def parts_of_shared_memory_stay_shared_also_for_a_grandchild():
    class Point(ctypes.Structure):
        _fields_ = [("x", ctypes.c_int)]

    def inner():
        point.x, row[0], view[0], shared[0] = 1, 2, 3, 4

    points, grid, raw = mp.RawArray(Point, 2), mp.RawArray(ctypes.c_int * 2, 2), mp.RawArray("i", 1)
    point, row, view = points[1], grid[1], memoryview(raw).cast("B").cast("i")
    assert in_process(lambda: finished(mp.Process(target=inner))) == [0]
    assert (points[1].x, grid[1][0], raw[0], shared[0]) == (1, 2, 3, 4)


@case
def a_write_to_an_mmap_arrives_or_fails():
    def write():
        with contextlib.suppress(ValueError):
            array[0] = 1
        return array.tolist()

    array = np.frombuffer(mmap.mmap(-1, 2), np.uint8)
    array[1] = 2
    assert in_process(write) == array.tolist()


@case
def a_csv_writer_adds_to_the_parents_file():
    with open("rows.csv", "w", newline="") as file:
        writer = csv.writer(file, delimiter=";")
        writer.writerow("ab"), file.flush()
        in_process(lambda: (writer.writerow("cd"), file.flush()))
    assert Path("rows.csv").read_text().split() == ["a;b", "c;d"]


@case
def processes_in_a_row_have_ids_of_their_own():
    assert in_process(pid) != in_process(pid)
    processes = [mp.Process(), mp.Process()]
    assert [finished(process) for process in processes] == [[0], [0]]
    assert processes[0].pid != processes[1].pid


@case
def signals_as_the_parent_has_set_them():
    def leave(*_):
        os._exit(7)

    before = signal.signal(signal.SIGINT, signal.SIG_IGN), signal.signal(signal.SIGTERM, leave)
    assert in_process(lambda: signal.getsignal(signal.SIGINT)) == signal.SIG_IGN
    sleeper = mp.Process(target=time.sleep, args=[WAIT])
    sleeper.start(), time.sleep(0.1), sleeper.terminate(), sleeper.join()
    signal.signal(signal.SIGINT, before[0]), signal.signal(signal.SIGTERM, before[1])
    assert sleeper.exitcode == (-signal.SIGTERM if sys.platform == "win32" else 7)
    assert in_process(lambda: signal.getsignal(signal.SIGINT) != signal.SIG_IGN) == (
        before[0] != signal.SIG_IGN
    )


@case
def a_process_runs_although_its_parent_leaves_at_once():
    def middle():
        mp.Process(target=lambda: theirs.send("ran")).start()
        os._exit(0)

    assert finished(mp.Process(target=middle)) == [0]
    assert ours.poll(WAIT) and ours.recv() == "ran"


@case
def a_pool_that_prepares_each_of_its_workers():
    class Numbering(pools.Pool):
        @staticmethod
        def Process(context, **options):
            set_size(SIZE + 1)
            return context.Process(**options)

    set_size(0)
    pool = Numbering(2, lambda: queue.put(SIZE))
    pool.close(), pool.join()  # A worker that is terminated may still hold the queue's lock.
    assert {queue.get(timeout=WAIT), queue.get(timeout=WAIT)} == {1, 2}


@case
def a_process_passes_a_pipe_on():
    def work():
        near, far = mp.Pipe()
        theirs.send(far)
        near.send(near.recv() + 1)

    (process := mp.Process(target=work)).start()
    far = ours.recv()
    far.send(1)
    assert far.recv() == 2
    process.join()


@case
def pools_of_threads_are_left_alone():
    with pools.ThreadPool(2) as pool:
        assert pool.map(lambda _: os.getpid(), [0]) == [os.getpid()]


@case
def other_processes_and_closed_pipes_can_be_held():
    earlier, (closed, _) = mp.Process(target=sys.exit, args=[3], name="earlier"), mp.Pipe()
    assert finished(earlier) == [3]
    closed.close()
    facts = lambda: (earlier.name, earlier.pid, earlier.exitcode, closed.closed, closed.close())
    assert in_process(facts) == facts()


@case
def the_parent_drops_its_objects_at_once():
    def work(gate, end):
        with gate:
            end.send(1)

    reader, writer = mp.Pipe(duplex=False)
    mp.Process(target=work, args=(mp.Lock(), writer)).start()
    del writer
    gc.collect()
    assert reader.recv() == 1
    with contextlib.suppress(EOFError, BrokenPipeError):
        raise AssertionError(reader.recv())


@case
def random_states():
    random.seed(1), np.random.seed(1)
    draw = lambda: (random.random(), np.random.random())
    first, second, own = in_process(draw), in_process(draw), draw()
    assert len({first[0], second[0], own[0]}) == 3 and first[1] == second[1] == own[1]


@case
def failures_and_signals():
    def fail():
        sys.stderr = io.StringIO()
        raise ValueError

    assert finished(mp.Process(target=fail), mp.Process(target=os._exit, args=[4])) == [1, 4]
    sleeper = mp.Process(target=time.sleep, args=[WAIT])
    sleeper.start(), sleeper.terminate(), sleeper.join()
    assert sleeper.exitcode == -signal.SIGTERM
    assert connection.wait([sleeper.sentinel], WAIT)
    sleeper.close()


@case
def a_process_starts_a_process_and_a_pool():
    def middle():
        set_size(7)
        with mp.Pool(1) as pool:
            sizes = pool.map(size, [0])
        finished(mp.Process(target=lambda: theirs.send((SIZE, mp.current_process().name))))
        return sizes, mp.current_process().name

    sizes, name = in_process(middle)
    assert (sizes, ours.recv()) == ([7], (7, f"{name}:2"))


@case
def tasks_find_the_copys_own_functions_and_large_globals():
    set_size(64)
    with mp.Pool(2) as pool:
        set_size(0)
        assert pool.map(size, range(3)) == [64] * 3
        assert list(pool.imap(look_up, [5, 6])) == [5, 6]
        pool.map(set_size, range(4))
    with pools.Pool(2) as pool:
        assert pool.map(size, range(3)) == [0] * 3
    with mp.Pool(1, lambda value: set_size(value), [9]) as pool:
        assert pool.apply(size) == 9


@case
def replacement_workers_are_new_processes_and_see_the_present_state():
    set_size(1)
    with mp.Pool(1, maxtasksperchild=1) as pool:
        set_size(2)
        assert pool.map(size, range(2), 1) == [1, 2]
        assert len(set(pool.map(pid, range(2), 1))) == 2


@case
def a_worker_is_replaced_while_the_program_goes_on():
    table = {number: [number] for number in range(20_000)}
    with mp.Pool(1, len, [table], maxtasksperchild=1) as pool:
        result = pool.map_async(abs, [-1, -2, -3], 1)
        for _ in range(WAIT * 500):
            table[object()] = None
            result.wait(0.002)
            if result.ready():
                break
        assert result.get(0) == [1, 2, 3]


@case
def terminating_a_pool_stops_its_work():
    with mp.Pool(1) as pool:
        pool.apply(abs, [1])
        pool.apply_async(time.sleep, [WAIT])
        pool.apply_async(Path("too late").touch)
        began = time.monotonic()
    assert time.monotonic() - began < WAIT / 2 and not Path("too late").exists()


def write_part(text):
    Path(f"part-{os.getpid()}").write_text(text)


def write_part_in_steps(text):
    number = pid()
    name = "part-%d" % number  # noqa: UP031
    Path(name).write_text(text)


@case
def files_that_are_named_after_processes():
    for text, write in zip("abc", [write_part, write_part_in_steps, write_part], strict=True):
        with mp.Pool(1) as pool:
            pool.apply(write, [text])
    assert sorted(path.read_text() for path in Path().glob("part-*")) == ["a", "b", "c"]


@case
def an_executor_starts_all_its_workers_with_its_first_task():
    set_size(1)
    with concurrent.futures.ProcessPoolExecutor(2, mp.get_context()) as executor:
        set_size(2)
        first = executor.submit(time.sleep, 0.2)
        set_size(3)
        assert list(executor.map(size, range(4))) == [2] * 4
        assert first.result() is None


@case
def managers_and_their_proxies():
    class Tally:
        def add(self, number):
            return SIZE + number

    class Own(managers.BaseManager):
        pass

    Own.register("Tally", lambda: Tally())
    set_size(30)
    with mp.Manager() as manager, Own() as own:
        table, tally = manager.dict(), own.Tally()
        fill = lambda: table.update(tally=tally.add(1), more=manager.list([1])[:])
        assert finished(mp.Process(target=fill)) == [0]
        assert dict(table) == {"tally": 31, "more": [1]}


@case
def fork_by_name():
    context = mp.get_context("fork")
    assert mp.get_start_method() == context.get_start_method() == "fork"
    assert mp.get_all_start_methods()[0] == "fork"
    mp.set_start_method("fork", force=True)

    class Own(mp.context.ForkProcess):
        def run(self):
            value.value = SIZE

    value = context.Value("i")
    set_size(5)
    assert in_process(size, context) == in_process(size) == 5
    assert finished(Own()) == [0] and value.value == 5
    with context.Pool(1) as pool:
        assert pool.apply(mp.current_process().name.upper) == "MAINPROCESS"
        assert pool.apply(functools.partial(mp.get_start_method)) == "fork"


@case
def processes_from_several_threads():
    start = lambda number: finished(mp.Process(target=lambda: queue.put(number)))
    threads = [threading.Thread(target=start, args=[number]) for number in range(3)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert sorted(queue.get(timeout=WAIT) for _ in threads) == [0, 1, 2]


@case
def the_script_has_run_once():
    assert Path("runs").read_text() == "x"


outcomes = {}
for name in sys.argv[2:] or CASES:
    try:
        CASES[name]()
        outcomes[name] = "passed"
    except Exception:
        outcomes[name] = traceback.format_exc()
print("outcomes:", json.dumps(outcomes))
