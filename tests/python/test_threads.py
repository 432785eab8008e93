"""Threads, fork, Ctrl-C and exit. Nothing here is timed: a hang meets a generous time-out."""

import itertools
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lanewise as lw
from processes import TIMEOUT, run_alone, usable_cpus
from table import ROWS, TABLE, assert_close


def print_thread_count(cpus):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cpus])
    print(lw.get_num_threads())


CPUS = usable_cpus()


@pytest.mark.parametrize(
    ("cpus", "environment", "expected"),
    [
        (CPUS, {}, CPUS),
        (1, {}, 1),
        (CPUS, {"OMP_NUM_THREADS": "1,4"}, 1),
        (CPUS, {"LANEWISE_NUM_THREADS": "1", "OMP_NUM_THREADS": "2"}, 1),
        (CPUS, {"LANEWISE_NUM_THREADS": "9999", "OMP_NUM_THREADS": "1"}, CPUS),
        (CPUS, {"LANEWISE_NUM_THREADS": "many"}, CPUS),
    ],
)
def test_the_default_count(cpus, environment, expected):
    assert int(run_alone(print_thread_count, cpus, **environment).stdout) == expected


def fail_on_the_first_call():
    with pytest.raises(ValueError, match=r'LANEWISE_BACKEND: no back end "avx3".* reference'):
        lw.inv([[1]])


def test_a_misspelt_back_end_names_its_variable():
    run_alone(fail_on_the_first_call, LANEWISE_BACKEND="avx3")


def test_show_config(set_threads, capsys):
    set_threads(3)
    lw.show_config()
    shown = capsys.readouterr().out
    assert f"instruction set: {lw.get_backend()}" in shown
    assert "threads: 3" in shown


@pytest.mark.parametrize("row", ROWS, ids=repr)
@pytest.mark.parametrize("n", [3, 11, 40])
def test_bits_do_not_depend_on_threads_or_the_batch(row, n, set_threads):
    n = min(n, 32) if row.name.endswith("_are") else n  # they work at twice the order
    count = 200_000 // n**2
    few = row.sample(np.float32, n=n, batches=((5,), (5,)))
    many = few.mapped(lambda array: array[np.arange(count) % 5])
    alone = [few.mapped(lambda array, i=i: array[i]).run() for i in range(5)]
    expected = [
        np.array(results)[np.arange(count) % 5].tobytes() for results in zip(*alone, strict=True)
    ]
    for threads in (1, 2, 64):
        set_threads(threads)
        assert [result.tobytes() for result in many.run()] == expected


def solve_from_many_callers_on_one_core():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    sample = TABLE["solve"].sample(n=320, batches=((4,), (4,)))
    expected = sample.expected()
    for threads in (1, 2, 8):
        lw.set_num_threads(threads)
        with ThreadPoolExecutor(3) as callers:
            for found in callers.map(lambda _: sample.run(), range(3)):
                assert_close(found, expected, sample)


def test_many_callers_and_threads_on_one_core():
    run_alone(solve_from_many_callers_on_one_core, OPENBLAS_NUM_THREADS="1")


def long_sample():
    few = TABLE["inv"].sample(n=8, batches=((50,), ()))
    return few.mapped(lambda a: np.tile(a, (200, 1, 1)))


def test_the_count_may_change_while_others_compute(set_threads):
    sample = long_sample()
    expected = sample.run()[0]

    def agrees(turn):
        set_threads(1 + turn * 5 % 9)
        return np.array_equal(sample.run()[0], expected)

    with ThreadPoolExecutor(4) as callers:
        assert all(callers.map(agrees, range(40)))


def test_a_call_releases_the_gil(set_threads):
    """Only then can Python code see its result half written."""
    set_threads(1)
    a = long_sample().operands["a"]
    out = np.empty_like(a)
    seen_partly_written = False
    with ThreadPoolExecutor(1) as caller:
        for _ in range(1000):
            out.fill(np.nan)
            call = caller.submit(lw.inv, a, out=out)
            while not call.done():
                written = [not np.isnan(entry) for entry in out[:: len(a) - 1, 0, 0].tolist()]
                seen_partly_written |= written == [True, False]
            if seen_partly_written:
                break
    assert seen_partly_written


def check_in_a_child(check):
    child = os.fork()
    if child == 0:
        signal.alarm(120)
        try:
            check()
            os._exit(0)
        finally:
            os._exit(1)
    check()
    assert os.waitpid(child, 0)[1] == 0


def invert_before_and_after_fork(n, count):
    lw.set_num_threads(3)
    sample = TABLE["inv"].sample(n=n, batches=((count,), ()))
    expected = sample.expected()
    assert_close(sample.run(), expected, sample)
    check_in_a_child(lambda: assert_close(sample.run(), expected, sample))


@pytest.mark.parametrize(("n", "count"), [(300, 1), (300, 3), (900, 1)])
def test_calls_work_after_fork(n, count):
    run_alone(invert_before_and_after_fork, n, count)


def compute_for_ever(sample):
    started = threading.Barrier(3)

    def loop():
        sample.run()
        started.wait()
        while True:
            sample.run()

    for _ in range(2):
        threading.Thread(target=loop, daemon=True).start()
    started.wait()


def fork_while_others_compute():
    lw.set_num_threads(3)
    sample = long_sample()
    expected = sample.run()
    compute_for_ever(sample)
    for _ in range(10):
        check_in_a_child(lambda: np.testing.assert_equal(sample.run(), expected))


def test_fork_while_other_threads_compute():
    run_alone(fork_while_others_compute)


def endless(n):
    """A billion different matrices, overlapping in a little memory."""
    values = np.random.default_rng(0).standard_normal(2**16 + n * n).astype(np.float32)
    return np.lib.stride_tricks.as_strided(values, (2**15, 2**15, n, n), (4, 4, 4 * n, 4))


def exit_while_others_compute(one_long_call):
    lw.set_num_threads(3)
    if one_long_call:
        threading.Thread(target=lw.rcond, args=[endless(64)], daemon=True).start()
        time.sleep(0.2)
    else:
        compute_for_ever(long_sample())


@pytest.mark.parametrize("one_long_call", [False, True])
def test_exit_while_daemon_threads_compute(one_long_call):
    assert run_alone(exit_while_others_compute, one_long_call).stderr == ""


def exit_while_a_daemon_loads_blas():
    importing = threading.Event()

    def stall(event, _):
        """So that the import still asks for the GIL when the interpreter ends."""
        while event == "import" and threading.current_thread().daemon:
            importing.set()
            time.sleep(0.001)

    class Lingering:
        def __del__(self, sleep=time.sleep):
            sleep(0.1)

    del sys.modules["scipy.linalg.cython_blas"]  # which the oracles have imported
    sys.addaudithook(stall)
    sys.lingering = Lingering()
    lw.set_num_threads(os.cpu_count())
    threading.Thread(target=lw.matmul, args=np.ones((2, 500, 500)), daemon=True).start()
    assert importing.wait(TIMEOUT)


def test_exit_while_a_daemon_thread_loads_blas():
    assert run_alone(exit_while_a_daemon_loads_blas).stderr == ""


def interrupt_long_calls():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sample = long_sample()
    expected = sample.run()
    for threads, n in [(1, 16), (3, 16), (1, 64), (3, 64), (3, 200)]:
        lw.set_num_threads(threads)
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            lw.rcond(endless(n))  # days of work
        np.testing.assert_equal(sample.run(), expected)


def interrupt_calls_on_one_matrix(backend):
    """Each would take many minutes."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    lw.set_backend(backend)
    row, wide = np.broadcast_to(1.0, (1, 10**13)), np.broadcast_to(1j, (9, 10**12))
    turn = 1e300 * (np.tri(2000) - np.tri(2000).T)
    calls = [lambda: lw.expm(turn), lambda: lw.expm(np.stack([0 * turn, turn]))]
    if backend != "reference":  # which copies its operands
        calls += [lambda: lw.matvec(row, row[0]), lambda: lw.matmul(wide, wide, trans_b="C")]
        calls += [lambda: lw.matmul(*np.broadcast_to(np.float16(1), (2, 10**13)))]
    for threads, call in itertools.product((1, 2), calls):
        lw.set_num_threads(threads)
        threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            call()


@pytest.mark.parametrize("index", [0, -1], ids=["fastest", "reference"])
def test_one_long_matrix_answers_ctrl_c(index):
    run_alone(interrupt_calls_on_one_matrix, lw.available_backends()[index])


def test_a_long_call_answers_ctrl_c_and_later_calls_are_right():
    run_alone(interrupt_long_calls)


def print_frameworks():
    lw.solve([[1]], [1])
    print(sorted({"torch", "jax", "paddle", "cupy", "dask"} & set(sys.modules)))


def test_importing_and_computing_loads_no_framework():
    assert run_alone(print_frameworks).stdout == "[]\n"
