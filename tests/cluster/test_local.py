import json
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from ipaddress import ip_address

import psutil
import pytest

import asrbench
from asrbench import InputError
from tests.harness.test_resume import HANGS_ONCE, eventually, gone


def addresses(processes):
    for process in processes:
        with suppress(psutil.Error):
            for connection in process.net_connections():
                for end in filter(None, [connection.laddr, connection.raddr]):
                    address = ip_address(end.ip)
                    yield getattr(address, "ipv4_mapped", None) or address


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_local_cluster_stays_on_loopback_and_ends_with_the_run(world, private_ray, stop):
    world.clips([0.1] * 4)
    world.adapters(HANGS_ONCE)
    suite = world.suite(["Hangs"], ["accuracy"])
    command = [sys.executable, "-m", "asrbench", "run", suite, "--out", world.out, "--ray", "local"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as parent:
        eventually(lambda: (world.folder / "ready").exists() or parent.poll() is not None)
        family = [p for p in psutil.Process(parent.pid).children(recursive=True) if not gone(p)]
        used = set(addresses([psutil.Process(parent.pid), *family]))
        commands = [" ".join(process.cmdline()) for process in family]
        parent.send_signal(stop)
        printed = parent.communicate()[1]
    assert used and all(address.is_loopback for address in used)
    assert not any("dashboard.py" in command for command in commands)
    for process, started in zip(family, commands, strict=True):
        if started.startswith(("ray::DashboardAgent", "ray::RuntimeEnvAgent")):
            with suppress(psutil.Error):  # after a kill, these idle for a minute
                process.kill()
    eventually(lambda: all(map(gone, family)))
    if stop == signal.SIGTERM:
        assert parent.returncode == 3 and "--resume --ray local" in printed
        assert json.loads((world.out / "report.json").read_text())["status"] == "incomplete"
    else:
        assert asrbench.run(suite, world.out, resume=True).report.accuracy[0].clips == 4


def test_a_wrong_address_is_refused_at_once(world):
    world.clips([0.1])
    world.adapters()
    suite = world.suite(["Right"], ["accuracy"])
    with pytest.raises(InputError, match="HOST:PORT"):
        asrbench.run(suite, world.out, ray="cluster")
    with socket.socket() as closed, pytest.raises(InputError, match="nothing answers"):
        closed.bind(("127.0.0.1", 0))
        asrbench.run(suite, world.out, ray=f"127.0.0.1:{closed.getsockname()[1]}")


def test_without_ray_the_message_gives_the_extra(world, monkeypatch):
    world.clips([0.1])
    world.adapters()
    monkeypatch.setattr("asrbench.api.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r'pip install "\.\[ray\]"'):
        asrbench.run(world.suite(["Right"], ["accuracy"]), world.out, ray="local")
