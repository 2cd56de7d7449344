"""Which device is current, in threads, tasks and callbacks."""

import asyncio
import contextvars
import threading
from concurrent.futures import ThreadPoolExecutor

import nbgpu
from nbgpu.runtime import context
from tests.support.helpers import python


def current():
    return nbgpu.current_device().id


def test_threads_keep_their_own_choices():
    meeting = threading.Barrier(3, timeout=60)

    def work(device):
        with nbgpu.use(device):
            meeting.wait()
            seen = current()
            meeting.wait()
        return seen

    with ThreadPoolExecutor(2) as pool:
        seen = pool.map(work, ["cpu", "cpu:wave64"])
        meeting.wait()
        assert current() == "cpu"
        meeting.wait()
        assert list(seen) == ["cpu", "cpu:wave64"]
    assert current() == "cpu"


def test_a_threads_choice_is_not_seen_by_others_before_its_with_opens():
    with ThreadPoolExecutor(1) as pool:
        choice = pool.submit(nbgpu.use, "cpu:wave64").result()
        assert (current(), pool.submit(current).result()) == ("cpu", "cpu:wave64")
        pool.submit(choice.__enter__).result()
        pool.submit(choice.__exit__).result()
        assert current() == pool.submit(current).result() == "cpu"


def test_tasks_keep_their_own_choices():
    async def work(device):
        with nbgpu.use(device):
            await asyncio.sleep(0)
            return current()

    async def bystander():
        return current()

    async def all_three():
        return await asyncio.gather(work("cpu"), work("cpu:wave64"), bystander())

    with ThreadPoolExecutor(1) as pool:  # An earlier test may have left a loop running in this thread.
        assert pool.submit(asyncio.run, all_three()).result() == ["cpu", "cpu:wave64", "cpu"]


def test_a_thread_with_no_choice_follows_the_main_thread():
    with ThreadPoolExecutor(1) as pool:
        with nbgpu.use("cpu:wave64"):
            assert pool.submit(current).result() == "cpu:wave64"
        assert pool.submit(current).result() == "cpu"


def test_a_plain_choice_lasts_to_the_end_of_the_with_around_it():
    with nbgpu.use("cpu"):
        contextvars.copy_context().run(nbgpu.use, "cpu:wave64")
        assert current() == "cpu:wave64"
        left_behind = contextvars.copy_context()
    assert current() == left_behind.run(current) == "cpu"


def test_a_plain_choice_reaches_the_whole_process_from_anywhere():
    script = """
        import contextvars, threading, nbgpu
        thread = threading.Thread(target=nbgpu.use, args=["cpu:wave64"]); thread.start(); thread.join()
        print(nbgpu.current_device().id)
        contextvars.copy_context().run(nbgpu.use, "cpu")
        print(nbgpu.current_device().id)
    """
    assert python(script).split() == ["cpu:wave64", "cpu"]


def test_a_fresh_context_shares_no_history_or_memory():
    kept = nbgpu.to_device([1.0])
    with context.fresh():
        assert (len(nbgpu.history()), nbgpu.memory().total_bytes) == (0, 0)
    assert (len(nbgpu.history()), nbgpu.memory().total_bytes) == (1, kept.nbytes)
