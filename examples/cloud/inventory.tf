locals {
  tunnel = "gcloud compute start-iap-tunnel %h %p --listen-on-stdin --project=${var.project} --zone=${var.zone} --verbosity=error"

  hosts = {
    for host in google_compute_instance.host : host.name => {
      ansible_ssh_common_args = join(" ", [
        "-o ProxyCommand='${local.tunnel}'",
        # By ID, as a host that is made anew keeps its name and changes its key.
        "-o HostKeyAlias=compute.${host.instance_id}",
        "-o StrictHostKeyChecking=accept-new",
      ])
    }
  }

  shares = [
    for name, share in google_filestore_instance.share : {
      path    = "/${name}"
      server  = share.networks[0].ip_addresses[0]
      export  = "/${share.file_shares[0].name}"
      options = ["vers=3"]
      # OS Login has made a home for Ansible's login before the first run.
      hide_files = name == "home"
    }
  ]

  partitions = [
    for name, partition in var.partitions : {
      name    = name
      default = partition.default
      cloud = {
        name_prefix = local.node_prefixes[name]
        max_nodes   = partition.max_nodes
        cpus        = partition.cores
        memory_mib  = partition.memory_mib
        node_settings = {
          Sockets        = partition.sockets
          CoresPerSocket = partition.cores / partition.sockets
          ThreadsPerCore = 1
        }
        environment = {
          GCE_PROJECT           = var.project
          GCE_ZONE              = var.zone
          GCE_INSTANCE_TEMPLATE = google_compute_instance_template.node[name].name
        }
      }
    }
  ]

  inventory = {
    hpc_cluster = {
      hosts = local.hosts
      vars = {
        ansible_user       = var.ansible_user
        ansible_pipelining = true
        # Not in /home, which is mounted over during the first run.
        ansible_remote_tmp = "/var/tmp"

        shared_storage_shares = local.shares

        slurm_controller          = google_compute_instance.host["controller"].name
        slurm_settings            = { ClusterName = var.name }
        slurm_partitions          = local.partitions
        slurm_cloud_start_program = "gce/start"
        slurm_cloud_stop_program  = "gce/stop"

        spack_builder = google_compute_instance.host["login"].name
      }
    }
  }
}

resource "local_file" "inventory" {
  filename        = "${path.module}/inventory.yml"
  file_permission = "0644"
  content         = "---\n# Written by `tofu apply`. Your own variables go in group_vars.\n${yamlencode(local.inventory)}"
}
