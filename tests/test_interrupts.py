import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator.interrupts import held


@pytest.fixture(params=[signal.SIGINT, signal.SIGTERM])
def number(request):
    before = signal.signal(request.param, signal.default_int_handler)
    yield request.param
    assert signal.signal(request.param, before) is signal.default_int_handler


def test_an_interrupt_waits_for_the_outermost_block(number):
    reached = []
    with pytest.raises(KeyboardInterrupt), held():
        with held() as waiting:
            signal.raise_signal(number)
            reached.append(list(waiting))
        reached.append("outer")
    assert reached == [[number], "outer"]


def test_a_second_interrupt_does_not_wait(number):
    reached = []
    with pytest.raises(KeyboardInterrupt), held():
        for press in (1, 2):
            signal.raise_signal(number)
            reached.append(press)
    assert reached == [1]


def test_an_interrupt_outranks_the_error_that_it_caused(number):
    with pytest.raises(KeyboardInterrupt), held():
        signal.raise_signal(number)
        raise ValueError("the query was cancelled")


def test_another_thread_has_nothing_to_hold():
    def hold():
        with held() as waiting:
            return waiting

    with ThreadPoolExecutor(1) as thread:
        assert thread.submit(hold).result() == []
