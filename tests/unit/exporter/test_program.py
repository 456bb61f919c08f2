"""The installed program, run as an operator or systemd would."""

import os
import resource
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPConnection

import pytest

from ansible_collections.gpufleet.node.plugins.module_utils._exporter import server
from rig import exporter

USAGE = 'amd_rocm_gpu_usage_percent{card="card0"}'


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return exporter.install(tmp_path_factory.mktemp("program"))


@pytest.fixture
def machine(tmp_path):
    return exporter.radeon(tmp_path / "machine")


@pytest.fixture
def run(program, machine):
    def run(*args, **options):
        argv = [program, "--sysroot", machine.root, *args]
        return subprocess.run(argv, capture_output=True, text=True, timeout=60, **options)

    return run


@pytest.fixture
def outfile(tmp_path):
    (tmp_path / "node.d").mkdir()
    return tmp_path / "node.d/rocm.prom"


def test_prints_by_default_and_accepts_puppets_flags(run):
    result = run("--rocm-smi-path", "/nowhere/rocm-smi", "-d", check=True)

    assert exporter.parse(result.stdout)[USAGE] == 42
    assert "0 errors" in result.stderr


def test_only_a_file_says_how_often_it_is_written(run, outfile):
    run("--outfile", outfile, "--interval", "600", check=True)

    assert exporter.parse(outfile.read_text())["amd_rocm_exporter_interval_seconds"] == 600
    assert "interval" not in run(check=True).stdout


def test_the_file_is_replaced_not_rewritten_and_anyone_can_read_it(run, outfile):
    outfile.write_text("old")
    with outfile.open() as reader:
        result = run("--outfile", outfile, umask=0o077, check=True)
        assert reader.read() == "old"

    assert (result.stdout, result.stderr) == ("", "")
    assert exporter.parse(outfile.read_text())[USAGE] == 42
    assert outfile.stat().st_mode & 0o777 == 0o644
    assert list(outfile.parent.iterdir()) == [outfile]


def test_a_write_that_fails_half_way_keeps_the_old_file(run, outfile):
    outfile.write_text("old")
    result = run(
        "--outfile",
        outfile,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
    )

    assert result.returncode == 1
    assert f"Cannot write {outfile}" in result.stderr
    assert {file: file.read_text() for file in outfile.parent.iterdir()} == {outfile: "old"}


def test_a_hung_read_is_named_and_the_program_ends(run, machine, wedge):
    wedge(machine.device("0000:03:00.0") / "gpu_busy_percent")
    result = run(check=True)

    assert "gpu_busy_percent: no answer" in result.stderr
    assert exporter.parse(result.stdout)["amd_rocm_exporter_errors"] == 1


def test_a_card_keeps_its_number_from_run_to_run_when_another_leaves(program, tmp_path):
    machine = exporter.mi210(tmp_path / "machine")
    first, away = machine.sys / "bus/pci/devices/0000:23:00.0", tmp_path / "away"

    def usage(folder):
        (tmp_path / folder).mkdir(exist_ok=True)
        env = {**os.environ, "RUNTIME_DIRECTORY": str(tmp_path / folder)}
        page = subprocess.check_output([program, "--sysroot", machine.root], env=env, text=True)
        samples = exporter.parse(page)
        return [samples.get(USAGE.replace("card0", card)) for card in ("card0", "card1")]

    assert usage("run") == [42, 97]
    first.rename(away)
    assert usage("run") == [None, 97]
    assert usage("run after a reboot") == [97, None]
    away.rename(first)
    assert usage("run after a reboot") == [42, 97]


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--outfile", "rocm.txt"], "must end in .prom"),
        (["--outfile", "a.prom", "--listen", "127.0.0.1:9401"], "not allowed with"),
        (["--outfile", "missing/a.prom"], "Check that its folder exists"),
        (["--listen", "9401"], "Give an IP address and a port"),
        (["--sysroot", "missing", "--outfile", "a.prom"], "is not a folder"),
    ],
)
def test_bad_arguments_write_nothing(run, outfile, args, message):
    result = run(*args, cwd=outfile.parent)

    assert result.returncode
    assert message in result.stderr
    assert "Traceback" not in result.stderr
    assert list(outfile.parent.iterdir()) == []


def test_a_port_in_use(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = run("--listen", f"127.0.0.1:{taken.getsockname()[1]}")

    assert result.returncode == 1
    assert "Choose a free port" in result.stderr


def get(port, path="/metrics"):
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


@pytest.fixture
def port(program, machine):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    argv = [program, "--sysroot", machine.root, "--listen", f"127.0.0.1:{port}"]
    with subprocess.Popen(argv) as process:
        try:
            while process.poll() is None:
                try:
                    get(port)
                    break
                except ConnectionRefusedError:
                    time.sleep(0.05)
            yield port
        finally:
            process.terminate()
    assert process.returncode == 0


def test_every_scrape_is_fresh(port, machine):
    for usage in (1, 2, 3):
        machine.write("0000:03:00.0", {"gpu_busy_percent": usage})
        assert exporter.parse(get(port)[1])[USAGE] == usage


def test_many_clients_are_served_beside_a_silent_one(port):
    with socket.create_connection(("127.0.0.1", port)), ThreadPoolExecutor(20) as clients:
        pages = list(clients.map(get, [port] * 100))

    assert {(status, exporter.parse(page)[USAGE]) for status, page in pages} == {(200, 42)}


def test_the_server_keeps_a_cards_number_when_another_leaves(port, machine):
    machine.add("0000:01:00.0", "1002:740f", "0380")
    second = USAGE.replace("card0", "card1")
    assert exporter.parse(get(port)[1])[second] == 42

    (machine.sys / "bus/pci/devices/0000:01:00.0").unlink()
    assert exporter.parse(get(port)[1])[second] == 42


def test_slow_clients_give_way_to_a_scrape(monkeypatch):
    # A client that sends a byte now and then never meets the timeout.
    monkeypatch.setattr(server._Handler, "timeout", None)
    with server.Server(("127.0.0.1", 0), lambda: b"page") as running, ExitStack() as stack:
        threading.Thread(target=running.serve_forever, args=(0.05,), daemon=True).start()
        stack.callback(running.shutdown)
        for _client in range(100):
            stack.enter_context(socket.create_connection(running.server_address)).send(b"GET /me")

        assert get(running.server_address[1]) == (200, "page")


def test_a_tree_that_cannot_be_read_fails_the_scrape_not_the_server(port, machine):
    away = machine.root.rename(machine.root.with_name("away"))
    assert get(port)[0] == 500

    away.rename(machine.root)
    assert (get(port)[0], get(port, "/")[0]) == (200, 404)
