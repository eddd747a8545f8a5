"""`map` in forked processes, for work of many short calls, whose threads would queue for Python's
lock. Only results and errors come back: what the work changes in memory is lost."""

import os
import pickle
import signal
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from mmap import mmap
from multiprocessing import get_context
from multiprocessing.connection import Connection, wait
from operator import call
from typing import Any, cast

from spkv.base.errors import UserError
from spkv.base.parallel import Item, Result, thread_count
from spkv.base.signals import STOPPING

# Results come back through slots of shared memory, which is much faster than a pipe.
BYTES_PER_WORKER = 24 << 20
MOST_WORKERS = 64  # each takes three of the parent's file descriptors
_INDEX_BYTES = 8


def forked_map(
    work: Callable[[Item], Result], items: Sequence[Item], ahead: int = 3
) -> AbstractContextManager[Iterator[Result]]:
    """The results in order, from as many processes as there are threads. Leaving ends them.

    Each may get `ahead` items past a slow one, but the more it may, the smaller are the slots.
    """
    count = min(thread_count(), len(items), MOST_WORKERS)
    return _workers(work, items, count, ahead) if count > 1 else nullcontext(map(work, items))


@contextmanager
def forked_call(work: Callable[[], Result]) -> Iterator[Callable[[], Result]]:
    """Start `work` beside the caller, if there is a second thread, and give a way to its result."""
    if thread_count() == 1:
        yield work
        return
    with _workers(call, [work], 1, 1) as results:
        yield results.__next__


@contextmanager
def _workers(
    work: Callable[[Item], Result], items: Sequence[Item], count: int, ahead: int
) -> Iterator[Iterator[Result]]:
    context, processes = get_context("fork"), []
    slots = [mmap(-1, BYTES_PER_WORKER // ahead) for _ in range(min(ahead * count, len(items)))]
    take_order, give_order = os.pipe()  # of indices, each for whichever worker is free
    inboxes: list[Connection] = []
    finished: dict[int, Any] = {}  # index -> what did not fit its slot

    def serve(outbox: Connection) -> None:
        try:
            signal.pthread_sigmask(signal.SIG_SETMASK, usual_mask)
            os.close(give_order)  # so that reading and sending end once the parent is gone
            for inbox in inboxes:
                inbox.close()
            while order := os.read(take_order, _INDEX_BYTES):
                index = int.from_bytes(order)
                outbox.send((index, _carry_out(work, items[index], slots[index % len(slots)])))
        finally:
            os._exit(0)  # quietly after a signal, which the parent reports

    def collect(index: int) -> Result:
        try:
            while index not in finished:
                finished.update(cast(Connection, inbox).recv() for inbox in wait(inboxes))
        except (EOFError, OSError):
            raise UserError("a worker was killed; if for memory, use fewer --threads") from None
        result, error = finished.pop(index) or pickle.loads(slots[index % len(slots)])
        if error:
            raise error
        if (later := index + len(slots)) < len(items):
            os.write(give_order, later.to_bytes(_INDEX_BYTES))
        return result

    usual_mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOPPING)  # until a worker is in `serve`
    try:
        for _ in range(count):
            inbox, outbox = context.Pipe(duplex=False)
            inboxes.append(inbox)
            process = context.Process(target=serve, args=(outbox,))
            process.start()
            processes.append(process)
            outbox.close()
        signal.pthread_sigmask(signal.SIG_SETMASK, usual_mask)
        for index in range(len(slots)):
            os.write(give_order, index.to_bytes(_INDEX_BYTES))
        yield map(collect, range(len(items)))
    finally:
        os.close(take_order)
        os.close(give_order)
        for inbox in inboxes:
            inbox.close()
        for process in processes:
            process.terminate()
        for process in processes:
            process.join()
        signal.pthread_sigmask(signal.SIG_SETMASK, usual_mask)


def _carry_out(work: Callable[[Item], Any], item: Item, slot: mmap) -> Any:
    """Put (result, error) into `slot`, or return them if they are too large for it."""
    outcome: tuple[Any, Exception | None]
    try:
        outcome = work(item), None
    except Exception as error:
        error.add_note(traceback.format_exc())
        outcome = None, error
    try:
        slot.seek(0)
        pickle.dump(outcome, slot, pickle.HIGHEST_PROTOCOL)
    except ValueError:
        return outcome
    return None
