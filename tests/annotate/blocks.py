"""Blocks under all kinds of Python frame. Before each, it prints the stack that Python sees."""

import ctypes
import json
import sys
import threading

FOLDER, SCENARIO = sys.argv[1:]
library = ctypes.CDLL(FOLDER + "/libblock.so")
holding_gil = ctypes.PyDLL(FOLDER + "/libblock.so")
library.cuInit(0)


def tell():
    frames, frame = [], sys._getframe(1)
    while frame:
        frames.append([frame.f_lineno, frame.f_code.co_name, frame.f_code.co_filename])
        frame = frame.f_back
    print(json.dumps(frames))


def block(through=library):
    tell() or through.block()


def generator():
    yield
    yield block()


async def coroutine():
    block()


class Made:
    def __init__(self, blocks):
        if blocks:
            block()


def descend(depth):
    return descend(depth - 1) if depth else block()


def frames():
    block()
    block(holding_gil)
    list(generator())
    next(coroutine().__await__(), None)
    sorted([1], key=lambda _: block())
    for count in range(200):  # A call that has become hot takes another way.
        Made(count == 199)
    for name in ("größe", "訓練", "𠮷"):
        source = "\n" * 70000 + f"def {name}(): block()\n{name}()"
        exec(compile(source, f"/no/{name}\t.py", "exec"))
    descend(300)


def frames_on_thread():
    thread = threading.Thread(target=frames)
    thread.start()
    thread.join()


def daemons():
    def keep_blocking():
        started.release()
        while True:
            library.block()

    started = threading.Semaphore(0)
    for _ in range(4):
        threading.Thread(target=keep_blocking, daemon=True).start()
        started.acquire()
    ctypes.CDLL(None).__cxa_atexit(library.block, None, None)


def loader_lock():
    """One thread holds the loader's lock and wants the GIL, which the other holds as it blocks."""

    def visit(*_):
        inside.set()
        blocked.wait()
        return 1

    inside, blocked = threading.Event(), threading.Event()
    callback = ctypes.CFUNCTYPE(ctypes.c_int)(visit)
    threading.Thread(target=ctypes.CDLL(None).dl_iterate_phdr, args=(callback, None)).start()
    inside.wait()
    block(holding_gil)
    blocked.set()


globals()[SCENARIO]()
