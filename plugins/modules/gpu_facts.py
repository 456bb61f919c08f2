#!/usr/bin/python
# Copyright the gpufleet.node maintainers
# SPDX-License-Identifier: Apache-2.0
"""Ansible's view of the hardware reader."""

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_facts
short_description: Detect the GPUs of a Linux host
version_added: 1.0.0
author: The gpufleet.node maintainers (@gpufleet)
description:
  - Finds GPUs by PCI vendor ID and class, and sets C(ansible_facts.gpu).
  - Reads the firmware versions of the server, its AMD GPUs and its RDMA NICs.
  - Needs no root, driver, C(lspci) or ROCm, and never wakes a sleeping GPU.
  - Fails, and names the file, if a GPU does not answer a read within ten seconds.
  - Where sysfs has no PCI tree it reads C(/proc/bus/pci/devices), which is coarser.
options:
  sysroot:
    description: The folder that holds C(sys/) and C(proc/). It is an error if it cannot be read.
    type: path
    default: /
  vendor:
    description: Report this as the node's vendor, whatever is found.
    type: str
    choices: [amd, nvidia, unknown, cpu]
  models:
    description: Rows that go before the built-in table of names and gfx targets.
    type: list
    elements: dict
    default: []
    suboptions:
      id:
        description: Vendor and device ID as C(lspci -nn) prints them, such as V(1002:74a1).
        type: str
        required: true
      name:
        description: The product name.
        type: str
        required: true
      gfx_target:
        description: The gfx target, for as long as no driver reports one.
        type: str
      integrated:
        description: Whether the GPU is part of a processor.
        type: bool
        default: false
      virtual_function:
        description: Whether the ID is that of an SR-IOV virtual function.
        type: bool
        default: false
extends_documentation_fragment: gpufleet.node._read_only
"""

EXAMPLES = r"""
- name: Detect GPUs
  gpufleet.node.gpu_facts:

- name: List the render nodes of an AMD host
  ansible.builtin.debug:
    msg: "{{ ansible_facts.gpu.devices | map(attribute='render_nodes') | flatten }}"
  when: ansible_facts.gpu.vendor == 'amd'
"""

RETURN = r"""
set_up_for_amd:
  description: Whether the roles have left files on the host that only an AMD host gets.
  returned: success
  type: bool
ansible_facts:
  description: The facts.
  returned: success
  type: dict
  contains:
    gpu:
      description: What the host holds. What cannot be known is null.
      type: dict
      contains:
        vendor:
          description: V(amd), V(nvidia), V(unknown) for another accelerator, or V(cpu).
          type: str
        counts:
          description: Physical GPUs by vendor, integrated ones included.
          type: dict
          sample: {amd: 8}
        source:
          description: V(sysfs), V(proc), or null on a host without a PCI bus.
          type: str
        warnings:
          description: What makes the answer less certain, and each GPU that counts and has a fault
            or lacks partitions.
          type: list
          elements: str
        devices:
          description: One entry for each physical GPU, in PCI order.
          type: list
          elements: dict
          contains:
            address:
              description: The PCI address. It has no domain when read from C(/proc).
              type: str
              sample: "0000:05:00.0"
            vendor:
              description: The maker in lower case, or V(unknown).
              type: str
            vendor_id:
              description: Four hex digits.
              type: str
              sample: "1002"
            device_id:
              description: Four hex digits.
              type: str
              sample: 74a1
            revision:
              description: Two hex digits.
              type: str
            product_name:
              description: Never empty.
              type: str
            product_name_source:
              description: V(sysfs), V(driver), V(table), V(amdgpu.ids), V(pci.ids) or V(ids).
              type: str
            gfx_target:
              description: From KFD, or from the table where KFD does not say.
              type: str
              sample: gfx942
            driver:
              description: The bound kernel driver.
              type: str
            driver_version:
              description: The version of the driver's module. The kernel's own amdgpu has none.
              type: str
            awaits_driver:
              description: Whether it has no driver, and amdgpu or nvidia has yet to be loaded.
              type: bool
            mig_instances:
              description: How many GPU instances NVIDIA's MIG has split it into.
              type: int
            fault:
              description:
                - Why an AMD GPU cannot compute although it has a driver, or else null.
                - V(failed) if its power state is C(error), V(no_compute) if KFD does not list it.
              type: str
            serial_number:
              description: The board's serial number, where amdgpu gives one.
              type: str
            unique_id:
              description: The chip's ID in hex, where amdgpu gives one.
              type: str
            integrated:
              description: Whether the GPU is part of a processor. An MI300A counts as discrete.
              type: bool
            virtual_function:
              description: Whether this is a guest's SR-IOV virtual function, by its device ID.
              type: bool
            numa_node:
              description: The nearest NUMA node.
              type: int
            vram_bytes:
              description: Summed over the partitions. For an APU, the system memory it can use.
              type: int
            compute_units:
              description: Summed over the partitions.
              type: int
            compute_partition:
              description: The compute partition mode, such as V(CPX).
              type: str
            memory_partition:
              description: The memory partition mode, such as V(NPS1).
              type: str
            render_nodes:
              description: One path for each live partition.
              type: list
              elements: str
              sample: [/dev/dri/renderD128]
            partitions:
              description:
                - The C(render_node), C(compute_units), C(simd_count) and C(vram_bytes) of each
                  KFD node. Empty means that ROCm cannot use the GPU.
              type: list
              elements: dict
        firmware:
          description: The firmware that runs. It is null, with a warning, if a read of it hangs.
          type: dict
          contains:
            server_model:
              description: The maker and the product, or else those of the mainboard.
              type: str
              sample: Supermicro AS -8125GS-TNMR2
            bios_version:
              description: The version of the server's BIOS.
              type: str
            gpus:
              description: Every GPU. Those of one model with the same versions share an entry.
              type: list
              elements: dict
              contains:
                addresses:
                  description: Their PCI addresses.
                  type: list
                  elements: str
                pci_id:
                  description: The vendor and device ID.
                  type: str
                  sample: 1002:74a1
                revision:
                  description: Two hex digits.
                  type: str
                board_id:
                  description: The subsystem's vendor and device ID, which tell the board's maker.
                  type: str
                versions:
                  description:
                    - C(vbios), C(vbios_build), and each part in amdgpu's folder C(fw_version).
                    - One that is not known is left out. A GPU that is not on amdgpu has none.
                  type: dict
                  sample: {vbios: 113-M3000100-102, smc: "0x00556f00"}
            nics:
              description:
                - The RDMA NICs, with the same keys as C(gpus). C(versions) holds only C(firmware).
                - C(board_id) is the driver's where it gives one, such as V(MT_0000000838).
              type: list
              elements: dict
"""

from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils._hardware.facts import ARGUMENT_SPEC, detect
from ..module_utils._hardware.firmware import read_firmware
from ..module_utils._hardware.watchdog import HungReadError, watched
from ..module_utils._system.footprint import is_set_up
from ..module_utils._system.runner import run_module


def gather(module: AnsibleModule) -> dict[str, Any]:
    gpu = detect(**module.params)
    try:
        gpu["firmware"] = watched(
            lambda: read_firmware(module.params["sysroot"] or "/", gpu["devices"])
        )
    except HungReadError as hang:  # No role needs the versions, so this must not stop the host.
        gpu["firmware"] = None
        gpu["warnings"].append(f"Reading {hang.path} hangs, so no firmware is known. See dmesg.")
    for warning in gpu["warnings"]:
        module.warn(warning)
    return {"ansible_facts": {"gpu": gpu}, "set_up_for_amd": is_set_up()}


def main() -> None:
    run_module(ARGUMENT_SPEC, gather)


if __name__ == "__main__":
    main()
