"""A wait for threads must not put off Ctrl-C."""

import _thread
import signal
import threading
import time

import pytest
from ansible_collections.jobwarden.hpc.plugins.module_utils.node.commands import run_threads


def test_signal_that_does_not_wake_the_main_thread_still_interrupts_the_wait():
    released, gave_up = threading.Event(), threading.Event()

    def work():
        time.sleep(0.2)  # until the main thread waits; were this too short, the test would merely pass
        _thread.interrupt_main()  # marks the signal as received, as any thread's handler does, and sends none
        if not released.wait(30):
            gave_up.set()

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    try:
        with pytest.raises(KeyboardInterrupt):
            run_threads([threading.Thread(target=work, daemon=True)])
        assert not gave_up.is_set()
    finally:
        released.set()
        signal.signal(signal.SIGINT, before)
