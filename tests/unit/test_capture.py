import gzip
import subprocess
import sys

from ansible_collections.gpufleet.node.plugins.module_utils._hardware.firmware import read_firmware
from ansible_collections.gpufleet.node.plugins.module_utils._hardware.scan import scan
from rig import firmware, machines
from rig.shell import PROJECT


def replay(machine, folder):
    with open(PROJECT / "tools/capture_machine.py") as script:
        archive = subprocess.check_output([sys.executable, "-", machine.root], stdin=script)
    subprocess.run(["tar", "-xzf", "-", "-C", folder], input=archive, check=True)
    return archive


def test_a_capture_replays_the_machine_without_its_serial_numbers(tmp_path):
    real = machines.mi300x(tmp_path / "real", gpus=2, partitions=2)
    anonymous = scan(str(real.root))
    real.write("0000:05:00.0", {"serial_number": "8675309", "unique_id": "8675309"})
    with open(real.topology / "1/properties", "a") as properties:
        properties.write("unique_id 8675309\nhive_id 8675309\n")

    archive = replay(real, tmp_path)

    assert scan(str(tmp_path)) == anonymous
    assert (tmp_path / "sys/bus/pci/devices/0000:05:00.0/hwmon/hwmon0/power1_input").exists()
    assert b"8675309" not in gzip.decompress(archive)


def test_a_capture_replays_the_firmware_without_the_servers_serial_number(tmp_path):
    real = firmware.server(tmp_path / "real", gpus=2, nics=2)
    firmware.write_dmi(real, product_serial="8675309")
    archive = replay(real, tmp_path)
    gpus = [vars(gpu) for gpu in scan(str(real.root)).devices]
    assert read_firmware(str(tmp_path), gpus) == read_firmware(str(real.root), gpus)
    assert b"8675309" not in gzip.decompress(archive)
