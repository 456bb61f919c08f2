"""An MI300X server with its firmware, in the files of amdgpu_ucode.c, dmi-id.c and mlx5."""

from . import health, machines

# The part numbers are from AMD's guide to GPU partitioning, and the NIC's from users' inventories.
VBIOS, NEWER_VBIOS = "113-M3000100-102", "113-M3000100-103"
NIC_BOARD, NIC_FIRMWARE = "MT_0000000838", "28.43.2566"
SERVER = "Supermicro AS -8125GS-TNMR2"
BIOS = "1.1"  # made up
# From a user's `rocm-smi --showfw`, put back into the kernel's notation.
PARTS = {
    **dict.fromkeys(("mec", "mec2"), "0x0000008a"),
    "rlc": "0x0000003f",
    **dict.fromkeys(("sdma", "sdma2"), "0x00000013"),
    "smc": "0x00555b00",
    "sos": "0x0036024b",
    "ta_ras": "0x2000000c",
    "ta_xgmi": "0x20000113",
    "vcn": "0x0611300c",
}


def server(root, gpus=8, nics=8, **kfd):
    machine = machines.mi300x(root, gpus, **kfd)
    files = {f"fw_version/{part}_fw_version": version for part, version in PARTS.items()}
    files |= {"vbios_version": VBIOS, "subsystem_vendor": "0x1002", "subsystem_device": "0x74a1"}
    for gpu in (machine.sys / "bus/pci/drivers/amdgpu").glob("0000:*"):
        machine.write(gpu.name, files)
    machines.write(machine.sys / "module/amdgpu/version", "6.12.12")
    for number in range(nics):
        health.add_nic(machine, number)
        write_nic(machine, number, fw_ver=NIC_FIRMWARE, board_id=NIC_BOARD)
    maker, product = SERVER.split(" ", 1)
    write_dmi(machine, sys_vendor=maker, product_name=product, bios_version=BIOS)
    return machine


def write_nic(machine, number, **files):
    for name, text in files.items():
        machines.write(machine.sys / f"class/infiniband/mlx5_{number}" / name, text)


def write_dmi(machine, **files):
    for name, text in files.items():
        machines.write(machine.sys / "class/dmi/id" / name, text)
