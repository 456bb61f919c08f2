"""The exporter's cost: `cd tests && python -m bench.exporter`. Needs python3-prometheus-client."""

import os
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from rig import exporter

PYTHON = "/usr/bin/python3"
ROUNDS, SCRAPES, CLIENTS = 101, 10_000, 20
MACHINES = {
    # GPUs, partitions of each, other PCI devices
    "8 GPUs": (8, 1, 0),
    "8 GPUs, 64 partitions": (8, 8, 0),
    "the same, 300 devices": (8, 8, 290),
    "80 GPUs": (80, 1, 0),
}


def timed(argv):
    """Wall and CPU seconds."""
    start = time.perf_counter()
    _pid, status, usage = os.wait4(os.posix_spawn(argv[0], argv, {}), 0)
    assert status == 0, argv
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime


def peak_megabytes(argv):
    # Through time(1), because a child of this process would inherit its peak.
    report = subprocess.run(["time", "--format=%M", *argv], capture_output=True, check=True)
    return int(report.stderr) * 1024 / 1e6


def textfile_runs(program, folder):
    commands = {"import": [PYTHON, "-c", "import prometheus_client"]}
    for name in MACHINES:
        commands[name] = [program, "--sysroot", f"{folder}/{name}", "--outfile", f"{folder}/a.prom"]
    rounds = [{name: timed(argv) for name, argv in commands.items()} for _ in range(ROUNDS)]

    def ratios(name, base):
        return [median(run[name][kind] / run[base][kind] for run in rounds) for kind in (0, 1)]

    base = median(run["import"][0] for run in rounds)
    print(f"Textfile run / `import prometheus_client` ({base * 1000:.0f} ms), {ROUNDS} rounds")
    for name in MACHINES:
        wall, cpu = ratios(name, "import")
        print(
            f"  {name:22} wall {wall:.2f}  CPU {cpu:.2f}  {peak_megabytes(commands[name]):.0f} MB"
        )
    wall, cpu = ratios("80 GPUs", "8 GPUs")
    print(f"  {'80 GPUs / 8 GPUs':22} wall {wall:.2f}  CPU {cpu:.2f}")


def scrape(port):
    """Whether the answer is whole."""
    connection = HTTPConnection("127.0.0.1", port, timeout=10)
    try:
        connection.request("GET", "/metrics")
        page = connection.getresponse().read()
    except OSError:
        return False
    finally:
        connection.close()
    return page.count(b"\namd_rocm_gpu_usage_percent{") == 8 and b"_errors 0.0\n" in page


def resident_megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def http_load(program, folder):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    sysroot = f"{folder}/8 GPUs, 64 partitions"
    server = subprocess.Popen([program, "--sysroot", sysroot, "--listen", f"127.0.0.1:{port}"])
    try:
        while not scrape(port):
            assert server.poll() is None
            time.sleep(0.1)
        errors, memory = 0, []
        with ThreadPoolExecutor(CLIENTS) as clients:
            for _tenth in range(10):
                errors += list(clients.map(scrape, [port] * (SCRAPES // 10))).count(False)
                memory.append(f"{resident_megabytes(server.pid):.1f}")
    finally:
        server.kill()
        server.wait()
    print(f"HTTP: {SCRAPES} scrapes from {CLIENTS} clients, {errors} errors")
    print(f"  MB resident after each tenth: {' '.join(memory)}")


def main():
    # In memory, as sysfs is.
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as folder,
        tempfile.TemporaryDirectory() as home,
    ):
        for name, (gpus, partitions, others) in MACHINES.items():
            machine = exporter.mi300x(f"{folder}/{name}", gpus, partitions)
            for index in range(others):
                machine.add(f"0001:{index // 8:02x}:00.{index % 8}", "1022:14a4", "0600")
        program = str(exporter.install(home, PYTHON))
        textfile_runs(program, folder)
        http_load(program, folder)


if __name__ == "__main__":
    main()
