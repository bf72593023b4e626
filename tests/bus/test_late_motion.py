"""A request for motion outlives neither a stop nor its lease, wherever it waits."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from cells import until

from hilctl.errors import HilctlError
from hilctl.messages.control import Adjust, BeginMove, Guide, MoveGripper, Stop, Teleoperate
from hilctl.messages.options import RunOptions
from hilctl.messages.sim import MoveHand
from hilctl.messages.teach import CheckSkill, GoHome, ListLibrary, RunSkill, StartTake

LEASE = 0.3
HOME = GoHome(confirmed=False, interruptions=0)
CHECK = CheckSkill(["x"], RunOptions())


class Service:
    def __init__(self, work=lambda request: None):
        self.done, self._work = [], work

    def handle(self, request, progress):
        self._work(request)
        progress("starting")
        self.done.append(request)
        if not isinstance(request, Stop):
            raise HilctlError("carried out")
        return 0


@pytest.fixture
def pool():
    with ThreadPoolExecutor(16) as pool:
        yield pool


@pytest.fixture
def short_lease(monkeypatch):
    monkeypatch.setattr("hilctl.bus.asking.LEASE", LEASE)


def send(bus, pool, request):
    """Returns once it waits at its server."""
    sent = []
    asked = pool.submit(bus.ask, request, waiting=lambda: sent.append(True))
    until(lambda: sent or asked.done())
    return asked


def serve(servers, service, asked):
    until(lambda: [server.serve(service) for server in servers] and all(each.done() for each in asked))
    return [str(each.exception()) for each in asked]


def test_no_request_for_motion_is_carried_out_after_waiting_for_a_stalled_process(bus, pool, short_lease):
    servers, service = [bus.server(name) for name in ("arm", "control", "teach")], Service()
    requests = [BeginMove(), Guide(), Teleoperate(), MoveGripper(0.0), Adjust(speed=2.0), MoveHand()]
    requests += [HOME, RunSkill(["x"], RunOptions(), 0), StartTake(name="x", interruptions=0)]
    asked = [send(bus, pool, request) for request in [*requests, CHECK]]
    time.sleep(LEASE)
    serve(servers, service, asked)
    assert service.done == [CHECK]


def test_a_stop_cancels_what_it_has_overtaken_and_nothing_later(bus, pool):
    server, service, before = bus.server("control"), Service(), bus.now()
    serve([server], service, [pool.submit(bus.ask, Stop())])
    (said,) = serve([server], service, [pool.submit(bus.ask, Guide(), stamp=before)])
    assert "was stopped" in said and service.done == [Stop()]
    until(lambda: serve([server], service, [pool.submit(bus.ask, Guide())]) == ["carried out"])


@pytest.mark.parametrize(("ahead", "starts"), [(None, True), (CHECK, True), (ListLibrary(), False)])
def test_a_move_waits_for_a_long_preflight_but_not_for_other_work(bus, pool, short_lease, ahead, starts):
    def attempt():
        asked = [send(bus, pool, ahead or HOME)]

        def work(request):
            if request == (ahead or HOME):
                asked.extend([send(bus, pool, HOME)] if ahead else [])
                time.sleep(2 * LEASE)

        serve([server], service := Service(work), asked)
        return HOME in service.done

    server = bus.server("teach")
    # A loaded machine can make an attempt fail, but never succeed.
    assert until(attempt) if starts else not attempt()


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGKILL])
def test_a_preflight_starts_nothing_once_its_client_has_frozen_or_died(bus, number):
    def lose_client(_):
        client.send_signal(number)
        until(lambda: not server.awaited(calls[-1].ticket))

    program = "import hilctl.bus as b, hilctl.messages.teach as t; b.Bus().ask(t.GoHome(False, 0))"
    server, service, calls = bus.server("teach"), Service(lose_client), []
    receive = server.receive
    server.receive = lambda: calls.append(receive()) or calls[-1]
    with subprocess.Popen([sys.executable, "-c", program]) as client:
        try:
            until(lambda: server.serve(service, 0.1))
        finally:
            client.kill()
    assert not service.done
