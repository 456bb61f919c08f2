resource "google_compute_instance" "host" {
  for_each = {
    controller = { machine_type = var.controller_machine_type, disk_gib = 50 }
    login      = { machine_type = var.login_machine_type, disk_gib = 100 }
  }

  name                      = "${var.name}-${each.key}"
  machine_type              = each.value.machine_type
  metadata                  = { enable-oslogin = "TRUE" }
  allow_stopping_for_update = true

  boot_disk {
    initialize_params {
      image = var.image
      size  = each.value.disk_gib
      type  = "pd-balanced"
    }
  }

  network_interface {
    subnetwork = google_compute_subnetwork.cluster.id
    nic_type   = "GVNIC"
  }

  # Every user of a machine can take its account's token, so no other machine has an account.
  dynamic "service_account" {
    for_each = each.key == "controller" ? [google_service_account.controller.email] : []

    content {
      email  = service_account.value
      scopes = ["cloud-platform"]
    }
  }
}
