---
ancestor: null
releases:
  2.0.0:
    release_date: "2026-12-30"
    changes:
      release_summary: >-
        Upgrades no longer put jobs at risk, and a forgotten variable no longer removes anything. What
        release 1.0.0 left on a host or in a cluster needs no migration. The first run rewrites the
        libraries of our programs on each host, which disturbs no job.
      major_changes:
        - >-
          A roll keeps a record on the host. A node stays out of service until all that it owes has
          passed, a second run is refused, and a lost GPU is named by its address.
        - >-
          Every disruptive step first asks Slurm or Kubernetes for work on the node, also without
          ``gpu_drain``. Installing a package never lets needrestart restart a service.
        - >-
          A roll goes through a window. Idle nodes go first and then those whose work ends soonest, and no
          node waits for another. ``--check`` gives the order and an estimate, and
          ``gpu_maintenance_max_failures`` lets a roll go on past a failure.
        - >-
          The playbook ``gpufleet.node.maintain`` takes each node through a roll for your own tasks, the
          distribution's patches and a reboot. It tries a new kernel once, and only if that has its driver.
        - The playbook ``gpufleet.node.uninstall`` takes it all off the hosts that you name.
        - The table and the JSON show who has taken a node out of service, when and why.
        - With ``gpu_health_enabled``, the GPUs are checked before slurmd first starts after a boot.
        - >-
          The health check remembers a GPU's faults, names a lost GPU, and reads the kernel's log, XGMI and
          the RDMA ports. Inferred faults drain no more nodes than ``gpu_health_max_drained``.
        - >-
          The playbook ``gpufleet.node.repair`` proves a sick node and gives it back, and
          ``gpufleet.node.evidence`` fetches an archive for the vendor.
        - >-
          The role ``gpu_tuning`` applies AMD's host settings, such as ``iommu=pt``, with
          ``gpu_tuning_enabled``. Without it, the report names the required ones that are missing.
        - >-
          ``ansible_facts.gpu.firmware`` has the firmware of the server, its AMD GPUs and its RDMA NICs. The
          report names the host, GPU or NIC whose firmware, kernel or tuning differs from its peers'.
        - >-
          ``gpu_acceptance_burn_in`` keeps every GPU under load, measures it and fails one that is slower than
          its like, also in a roll or a repair. The results go into a JSON file and an HTML page.
        - The manual has a guide for each everyday job. Its other pages are now in ``docs/reference``.
      breaking_changes:
        - >-
          With ``gpu_drain``, ``gpu_serial`` is how many nodes may be out of service at once, and no longer a
          batch. That counts the nodes that any other run has left draining in the cluster, so raise it if you
          roll several groups side by side. A sick or held node no longer stops the others.
        - >-
          A node that is ``waiting`` no longer ends the roll. It keeps its place in the window, in later runs
          too, and the other nodes go on. To stop after one node, use ``--limit``.
        - >-
          The report shows the running and the next kernel. A reboot that is due for any cause, and a next
          kernel without a driver, are drift on every host. Run ``gpufleet.node.maintain`` to mend them.
        - >-
          A strict report also fails where the firmware, the kernel or a host setting differs from that of two
          thirds of the like hosts. Run the report once without ``gpu_report_strict`` before you upgrade a CI job.
        - >-
          ``rocm_reboot`` refuses to boot a kernel that lacks its amdgpu. Remove that kernel, or pin a release
          that supports it.
        - >-
          A reboot no longer returns a node that has had a hardware fault. Run ``gpufleet.node.repair``, or
          ``gpu-health --clear`` on the node. Run the latter too after you take a GPU or a cable out for good.
        - >-
          The health check cordons its own sick Node, and installs PyYAML for that. To keep it from doing so,
          set ``gpu_health_kubernetes: false``. Load the alerts and the dashboard again for its new findings.
        - >-
          GRES refuses NVIDIA GPUs that MIG has split, so keep a ``gres.conf`` of your own there. A vGPU's
          label and GRES type now have its own name, so update the selectors and jobs that name its card.
        - >-
          Apply ``examples/kubernetes/rbac.yml`` again. A disruptive change now lists the Node's pods even
          without ``gpu_drain``, and AMD's DRA driver needs the right to list ResourceSlices.
        - >-
          A disruptive change is refused where Slurm or Kubernetes has work on the GPUs, or does not answer.
          That includes ``is_kubernetes_node: false``, and roles and modules that you use alone. Set
          ``gpu_drain``, or for ROCm ``rocm_allow_busy_gpu``.
        - >-
          A roll waits for pods that run to completion, and their Node stays cordoned until they end. To evict
          them as before, set ``gpu_maintenance_evict_jobs``, or ``evict_jobs`` on the module.
        - >-
          Privileged pods, pods that mount ``/dev`` and pods that set ``AMD_VISIBLE_DEVICES`` now count as
          GPU pods. Check with ``--check`` which pods a roll would evict.
        - >-
          ``site.yml`` no longer lifts a drain by ``slurm_node`` or ``gpu_kubernetes_node``. End your play
          with ``state: schedulable``, which now fails on a sick node.
        - >-
          ``site.yml`` fails a node that a roll has left out of service, and a strict report fails any node
          that the collection keeps out. Run with the variables that the message names, or resume the node.
        - A roll refuses a Slurm node that power saving would turn off. Add it to ``SuspendExcNodes``.
        - Removing ROCm drains a Slurm node, and leaves it drained. Resume it if it is to work without ROCm.
        - >-
          A tag that no task has is refused. ``always`` or ``never`` on your import of ``site.yml`` now holds
          for its roles, so take ``always`` off unless every run is to apply them.
        - >-
          Deleting a variable no longer undoes it. Set ``rocm_keep_versions: []`` to remove kept releases,
          ``rocm_source: amd`` to leave the distribution's ROCm, ``rocm_mirror: false`` to remove a mirror's
          login, ``rocm_exporter_mode: textfile`` to stop the HTTP server, ``rocm_exporter_listen`` to move it,
          ``gpu_partition_devices: all`` to lift a choice of GPUs, a partition mode or
          ``gpu_partition_reload_driver`` to ``false`` to take it out of the boot unit,
          ``gpu_expected_gpus: 0`` to clear the health check's count, and ``shared_storage_networks: []`` to
          take the networks' access away.
        - >-
          Quote a Slurm time that stands in a vault file or comes from an expression. It is refused where
          the role cannot find how you typed it.
        - >-
          If you installed 1.0.0 before 2026-12-29, also load ``examples/monitoring/alerts.yml`` again, quote
          ``rocm_version`` and Slurm's times, and use ``--skip-tags gpu_kubernetes`` for a host that has yet to
          join its cluster. ``is_kubernetes_node: false`` also removes the device plugin's package and our
          Node labels, and ``site.yml`` fails a host that has fewer GPUs than ``gpu_expected_gpus``.
      removed_features:
        - Rename ``gpu_report_expected_gpus`` to ``gpu_expected_gpus``. The old name only gets a warning.
      minor_changes:
        - "``gpu_maintenance_reason`` puts a ticket in the scheduler's reason."
        - Every timeout and interval takes a time such as ``90s`` or ``30m``.
        - "``site.yml`` obeys ``gpu_report_json``, and publishes its outcomes as ``gpu_outcomes``."
        - "``rocm_key_fingerprint`` takes a list, and the role knows ROCm 10.2.0 and EL 10's firmware package."
        - >-
          A cloud node whose start program exits with 75, for want of capacity, is tried again later. Copy
          ``examples/cloud/gce/start`` again to get that.
      bugfixes:
        - >-
          A DKMS build that fails only for a newer kernel names that kernel, no longer removes a driver that
          works, and leaves apt usable. A downgrade with dnf no longer leaves the newer module behind.
        - >-
          With DKMS, later kernels get their headers and modules, and EL gets no part of another kernel.
          On Ubuntu 22.04, hipcc gets ``libstdc++-12-dev``.
        - >-
          A login no longer hangs on Spack's dead file server. The externals ``miopen-hip``,
          ``rocprofiler-sdk`` and ``roctracer-dev`` have their gfx targets.
        - Installing slurmd on Debian 13 no longer stalls for 90 seconds, as it did at each start of a cloud node.
        - The README's install command works in a clone's own folder.
        - One error of a package server no longer hangs apt, nor passes for a missing dependency.
        - >-
          The health check finds poisoned memory, fatal events, errors above an MI250's or MI300X's own switch,
          and dead GPUs on ``vfio-pci`` or ``nvidia``. Retired pages no longer drain a node on drivers before 6.10.
        - The label ``gpu-count`` no longer counts GPUs that a loaded driver has failed to take up.
        - A roll on a Slurm node no longer fails when ``slurm_controller`` is unset.
        - An overwritten reason, a reboot by Slurm or a short outage of the scheduler no longer misleads a roll.
        - A host fails if a change loses a GPU, or if one of ROCm's tools crashes or hangs.
        - The report checks the roles that ``--tags`` names.
        - A ``rocm_mirror`` that is refused stays out of the output, and no key is trusted unchecked.
  1.0.0:
    release_date: "2026-12-29"
    changes:
      release_summary: The first release.
