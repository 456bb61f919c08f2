# Slurm makes and deletes the nodes, with gce/start and gce/stop. OpenTofu knows only their templates.

locals {
  node_prefixes = { for name in keys(var.partitions) : name => "${var.name}-${replace(name, "_", "-")}" }
}

resource "google_compute_resource_policy" "compact" {
  for_each = { for name, partition in var.partitions : name => partition if partition.compact }

  name = local.node_prefixes[each.key]

  # Without vm_count, so that nodes can come and go one at a time.
  group_placement_policy {
    collocation = "COLLOCATED"
  }
}

# No metadata here: what gce/start gives would replace it.
resource "google_compute_instance_template" "node" {
  for_each = var.partitions

  name              = local.node_prefixes[each.key]
  machine_type      = each.value.machine_type
  resource_policies = each.value.compact ? [google_compute_resource_policy.compact[each.key].id] : []

  disk {
    source_image = var.image
    disk_size_gb = 50
    disk_type    = "pd-balanced"
    auto_delete  = true
  }

  network_interface {
    subnetwork = google_compute_subnetwork.cluster.id
    nic_type   = "GVNIC"
  }

  advanced_machine_features {
    threads_per_core = 1
  }

  # As Cluster Toolkit sets them for machines that are placed compactly.
  scheduling {
    on_host_maintenance = each.value.compact ? "TERMINATE" : "MIGRATE"
    automatic_restart   = !each.value.compact
  }
}
