"""Against a made-up /proc and /sys. Addresses are only compared with routes, and nothing is sent."""

import os
from pathlib import Path

import pytest

from hilctl.runtime.interrupts import check_interrupts

ROBOT = "192.0.2.7"
ROUTES = """Iface Destination Gateway Flags RefCnt Use Metric Mask MTU Window IRTT
wlan0 00000000 016433C6 0003 0 0 600 00000000 0 0 0
enp3s0 000200C0 00000000 0001 0 0 100 00FFFFFF 0 0 0
"""


@pytest.fixture
def root(tmp_path):
    for name, text in {"proc/net/route": ROUTES, "sys/class/net/enp3s0/device/msi_irqs/131": ""}.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(text)
    thread(tmp_path, 90, "irq/13-wlan0", 50)
    return tmp_path


def thread(root, pid, name, priority):
    fields = Path(f"/proc/{os.getpid()}/stat").read_text().rpartition(") ")[2].split()
    fields[40 - 3] = str(priority)  # as proc(5) numbers them
    (root / f"proc/{pid}").mkdir(exist_ok=True)
    (root / f"proc/{pid}/stat").write_text(f"{pid} ({name}) {' '.join(fields)}")


def test_the_robots_port_is_warned_of_until_its_interrupts_run_above_the_loops(root):
    thread(root, 412, "irq/131-enp3s0", 50)
    (finding,) = check_interrupts(ROBOT, root)
    assert finding.level == "warning" and "enp3s0 run at priority 50" in finding.what
    assert "for pid in 412; do sudo chrt -f -p 85" in finding.fix
    thread(root, 412, "irq/131-enp3s0", 85)
    assert [finding.level for finding in check_interrupts(ROBOT, root)] == ["ok"]


def test_a_kernel_with_no_interrupt_threads_needs_nothing(root):
    assert check_interrupts(ROBOT, root) == []
