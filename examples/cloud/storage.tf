locals {
  share_ranges = { home = "10.0.16.0/29", sw = "10.0.16.8/29" }
}

resource "google_filestore_instance" "share" {
  for_each = local.share_ranges

  name     = "${var.name}-${each.key}"
  location = var.zone
  tier     = var.filestore.tier

  file_shares {
    name        = each.key
    capacity_gb = var.filestore.capacity_gib

    nfs_export_options {
      ip_ranges   = [local.subnet_range]
      access_mode = "READ_WRITE"
      # root builds in /sw, and new nodes read the munge key from /home.
      squash_mode = "NO_ROOT_SQUASH"
    }
  }

  networks {
    network           = google_compute_network.cluster.name
    modes             = ["MODE_IPV4"]
    reserved_ip_range = each.value
  }
}
