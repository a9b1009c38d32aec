"""Each of these fails if a release of Python changes a private name of multiprocessing."""

import ctypes
import multiprocessing
import multiprocessing.util
import operator
import pickle
import queue
import threading

import pytest

from picklable_transforms import _compat
from picklable_transforms._compat import processes

from ..helpers import needs_fork, run_python, write

SPAWN = multiprocessing.get_context("spawn")


def test_the_attributes_of_a_process_are_its_bookkeeping_and_its_call():
    process = SPAWN.Process(target=print, args=[1])
    attributes = vars(process)
    others = [value for name, value in attributes.items() if name not in processes.BOOKKEEPING]
    assert set(processes.BOOKKEEPING) <= set(attributes)
    assert others == [print, (1,), {}]
    assert processes.call_of(process) == (print, (1,))


def test_a_process_runs_the_call_that_was_set():
    process, seen = SPAWN.Process(target=print, kwargs={"end": ""}), []
    processes.set_call(process, seen.append, iter([7]))
    process.run()
    assert seen == [7]


def test_a_spawned_process(tmp_path):
    script = """
        import multiprocessing.util, sys
        from picklable_transforms._compat import processes

        was_starting = processes.is_still_starting()

        def child():
            assert was_starting and not processes.is_still_starting()
            assert multiprocessing.util.get_temp_dir() == sys.argv[1]
            assert processes.temp_folder_of(multiprocessing.current_process()) == sys.argv[1]
            multiprocessing.util.Finalize(None, print, ["finalized"], exitpriority=0)
            processes.run_finalizers()
            print("after")

        if __name__ == "__main__":
            process = multiprocessing.get_context("spawn").Process(target=child)
            processes.set_temp_folder(process, sys.argv[1])
            process.start()
    """
    output = run_python(write(tmp_path / "main.py", script), tmp_path).stdout
    assert output.split() == ["finalized", "after"]


def test_pipes():
    ends = *SPAWN.Pipe(), *SPAWN.Pipe(duplex=False)
    assert all(processes.is_connection_class(type(end)) for end in ends)
    assert not processes.is_connection_class(type(SPAWN.Lock()))


def test_a_process_that_does_not_run_the_script(tmp_path):
    script = """
        import multiprocessing
        from picklable_transforms._compat import processes

        print("script", flush=True)
        with processes.script_hidden():
            multiprocessing.get_context("spawn").Process(target=print, args=["child"]).start()
    """
    assert run_python(write(tmp_path / "main.py", script)).stdout.split() == ["script", "child"]


@needs_fork
def test_locks_of_fork():
    assert processes.is_fork_only_lock(multiprocessing.get_context("fork").Lock())


def test_locks_of_spawn():
    assert not processes.is_fork_only_lock(SPAWN.Lock())
    assert processes.largest_count_of(SPAWN.BoundedSemaphore(3)) == 3


def test_shared_values():
    array = SPAWN.RawArray("b", b"a text to find")
    assert processes.is_shared_value(array)
    assert processes.is_shared_value(SPAWN.RawValue("i"))
    assert not processes.is_shared_value(ctypes.c_int())
    assert any(bytes(array) in arena.buffer[:] for arena in processes.shared_arenas())


def test_a_pickling_error_reaches_the_handler():
    sent, failed, lock = SPAWN.Queue(), queue.Queue(), threading.Lock()
    processes.on_pickling_error(sent, lambda error, item: failed.put(item))
    sent.put(lock)
    assert failed.get(timeout=60) is lock


def test_an_item_brings_its_own_pickle():
    class Item:
        def __reduce__(self):
            sent.outbox.append(memoryview(pickle.dumps("its own")))
            return tuple, ()

    sent = processes.SelfPicklingQueue(ctx=SPAWN)
    sent.put(Item())
    assert sent.get(timeout=60) == "its own"


@pytest.mark.skipif("forkserver" not in multiprocessing.get_all_start_methods(), reason="POSIX")
def test_the_fork_server(tmp_path):
    script = """
        import multiprocessing.util, os
        from picklable_transforms._compat import fork_server

        if __name__ != "__main__":
            multiprocessing.util.Finalize(None, print, ["finalized"], exitpriority=0)

        class Process(fork_server.ForkServerProcess):
            def run(self):
                assert os.path.exists(fork_server.server_address())

        def server_after_a_process():
            process = Process()
            process.start()
            process.join()
            assert process.exitcode == 0
            return fork_server.server_pid()

        if __name__ == "__main__":
            multiprocessing.set_forkserver_preload([])
            assert fork_server.server_pid() is None
            first = server_after_a_process()
            fork_server.forget_server()
            assert first != server_after_a_process() != None
            address = fork_server.server_address()
            fork_server.stop_server()
            assert fork_server.server_pid() is None and not os.path.exists(address)
    """
    output = run_python(write(tmp_path / "main.py", script)).stdout
    assert output.split() == ["finalized"] * 2


def test_default_context():
    default = operator.attrgetter(_compat.DEFAULT_CONTEXT)(multiprocessing.context)
    assert default.get_start_method() == multiprocessing.get_all_start_methods()[0]


def test_only_finalizers_run_at_exit():
    code = "import atexit, weakref; from picklable_transforms._compat import processes\n"
    code += "atexit.register(print, 'handler'), weakref.finalize(int, print, 'finalizer')\n"
    code += "processes.forget_exit_handlers()"
    assert run_python("-c", code).stdout.split() == ["finalizer"]


def test_an_abrupt_end(tmp_path):
    script = """
        import atexit, sys
        from picklable_transforms._compat import processes

        class Noisy:
            def __del__(self):
                print("collected")

        def child():
            sys.kept = Noisy()
            atexit.register(print, "handler")
            sys.exit(3)

        if __name__ == "__main__":
            (process := processes.AbruptSpawnProcess(target=child)).start()
            process.join()
            print(process.exitcode)
    """
    assert run_python(write(tmp_path / "main.py", script)).stdout.split() == ["handler", "3"]
