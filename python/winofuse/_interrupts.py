"""Lets Ctrl-C end a long call into the library."""

import threading
from collections.abc import Callable

PATIENCE_S = 0.05  # a delay that nobody notices


def interruptibly(call: Callable[[bytearray], None]) -> None:
    """Makes the call, and sets its argument's one byte if a signal's handler raises meanwhile.

    Handlers run on the main thread, and only while that is in Python. So the call gets a thread of
    its own. Unlike a check for signals from inside the call, that leaves them free to use the net.
    """
    stop = bytearray(1)
    if threading.current_thread() is not threading.main_thread():
        call(stop)
        return
    ended, failures = threading.Event(), []

    def work() -> None:
        try:
            call(stop)
        except Exception as failure:
            failures.append(failure)
        finally:
            ended.set()

    try:
        threading.Thread(target=work, name="winofuse").start()
        while not ended.wait(PATIENCE_S):  # on Windows, a signal does not end a wait
            pass
    finally:
        stop[0] = 1
    if failures:
        raise failures.pop()
