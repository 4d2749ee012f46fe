"""Runs compiled models so that a stray access fails one test and cannot go unnoticed."""

import ctypes
import mmap
import multiprocessing
import signal
import traceback

import numpy as np
import pytest

from bench.library import DTYPES, Model, StatusError

PROT_NONE = 0
# No test comes near this, so it only turns a hang into a failure.
HANG_SECONDS = 300


class ChildError(Exception):
    pass


def in_child(function, *arguments):
    """Returns what `function` returns in a forked process, or raises how it ended."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def main():
        signal.signal(signal.SIGSEGV, signal.SIG_DFL)
        signal.alarm(HANG_SECONDS)
        try:
            sender.send(function(*arguments))
        except BaseException:
            sender.send(ChildError(traceback.format_exc()))

    process = context.Process(target=main)
    process.start()
    sender.close()
    try:
        result = receiver.recv()
    except EOFError:
        process.join()
        code = process.exitcode
        ending = signal.Signals(-code).name if code < 0 else f"status {code}"
        raise ChildError(f"the process ended with {ending}") from None
    process.join()
    if isinstance(result, ChildError):
        raise result
    return result


def protect(address, size, access):
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.mprotect(ctypes.c_void_p(address), ctypes.c_size_t(size), access) != 0:
        raise OSError(ctypes.get_errno(), "mprotect failed")


def guard(array, edge, writable):
    """Copies `array` to memory where its "start" or "end" touches a forbidden page."""
    page = mmap.PAGESIZE
    span = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, span + 2 * page, mmap.MAP_PRIVATE), np.uint8)
    offset = page + {"start": 0, "end": span - array.nbytes}[edge]
    copy = memory[offset : offset + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    protect(memory.ctypes.data, memory.size, PROT_NONE)
    protect(memory.ctypes.data + page, span, mmap.PROT_READ | (mmap.PROT_WRITE if writable else 0))
    return copy


def run_once(model, inputs, edge):
    sizes = model.find_sizes(inputs)
    outputs = model.allocate_outputs(sizes)
    for output in outputs:
        # NaN or -1, so an element that is never written, or is added to, shows.
        output.reshape(-1).view(np.uint8).fill(0xFF)
    inputs = [guard(array, edge, writable=False) for array in inputs]
    outputs = [guard(array, edge, writable=True) for array in outputs]
    model.check(model.bind([*inputs, *outputs], sizes)())
    return [output.copy() for output in outputs]


def run_everywhere(directory, feeds, thread_counts):
    first = {}
    for threads in thread_counts:
        with Model(directory, threads) as model:
            for edge in ("start", "end"):
                model.reset()
                for index, inputs in enumerate(feeds):
                    outputs = run_once(model, inputs, edge)
                    earlier = first.setdefault(index, outputs)
                    for number, (now, before) in enumerate(zip(outputs, earlier, strict=True)):
                        assert now.tobytes() == before.tobytes(), (
                            f"output {number} of feed {index} has other bits with {threads} "
                            f"threads and guard pages at the {edge} than in the first run"
                        )
    return list(first.values())


def refusal(model, inputs):
    """Returns the message of the status that a run must end with."""
    sizes = model.find_sizes(inputs)
    buffers = [guard(array, "end", writable=False) for array in inputs]
    outputs = (np.empty(y["max_shape"], DTYPES[y["type"]]) for y in model.manifest["outputs"])
    buffers += [guard(array, "end", writable=True) for array in outputs]
    with pytest.raises(StatusError) as error:
        model.check(model.bind(buffers, sizes)())
    return str(error.value)


def run_guarded(directory, feeds, thread_counts=(1, 2, 3)):
    """Returns the outputs for each list of inputs in `feeds`.

    Every feed runs at each thread count, with its buffers against guard pages at one end and then
    at the other, and must give the same bits each time. A model's state starts empty and carries
    over from one feed to the next.
    """
    return in_child(run_everywhere, directory, feeds, thread_counts)
