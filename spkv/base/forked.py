"""`map` in forked processes, for work of many short calls, whose threads would queue for Python's
lock. Only results and errors come back: what the work changes in memory is lost."""

import os
import traceback
from collections.abc import Callable, Generator, Sequence
from multiprocessing import get_context
from multiprocessing.connection import Connection

from spkv.base.errors import UserError
from spkv.base.parallel import Item, Result, thread_count


def forked_map(
    work: Callable[[Item], Result], items: Sequence[Item]
) -> Generator[Result, None, None]:
    """In order, in as many processes as there are threads. Closing it ends them."""
    if (count := min(thread_count(), len(items))) < 2:
        yield from map(work, items)
        return
    context, processes = get_context("fork"), []
    inboxes: list[Connection] = []

    def serve(share: Sequence[Item], outbox: Connection) -> None:
        try:
            for inbox in inboxes:  # so that sending fails once the parent is gone
                inbox.close()
            for item in share:
                outbox.send((work(item), None))
        except Exception as error:
            error.add_note(traceback.format_exc())
            outbox.send((None, error))
        finally:
            os._exit(0)  # quietly after a signal, which the parent reports

    try:
        for first in range(count):
            inbox, outbox = context.Pipe(duplex=False)
            inboxes.append(inbox)
            process = context.Process(target=serve, args=(items[first::count], outbox))
            process.start()
            processes.append(process)
            outbox.close()
        for index in range(len(items)):
            try:
                result, error = inboxes[index % count].recv()
            except (EOFError, OSError):
                raise UserError("a worker was killed; if for memory, use fewer --threads") from None
            if error:
                raise error
            yield result
    finally:
        for inbox in inboxes:
            inbox.close()
        for process in processes:
            process.terminate()
        for process in processes:
            process.join()
