locals {
  region       = regex("^(.*)-[a-z]$", var.zone)[0]
  subnet_range = "10.0.0.0/20"
  # Google's own, from which Identity-Aware Proxy forwards the connections that it has authorized.
  iap_range = "35.235.240.0/20"
}

resource "google_compute_network" "cluster" {
  name                    = var.name
  auto_create_subnetworks = false
}

resource "google_compute_subnetwork" "cluster" {
  name                     = var.name
  network                  = google_compute_network.cluster.id
  ip_cidr_range            = local.subnet_range
  private_ip_google_access = true
}

resource "google_compute_router" "cluster" {
  name    = var.name
  network = google_compute_network.cluster.id
}

# No machine has an external address, and all need packages.
resource "google_compute_router_nat" "cluster" {
  name                               = var.name
  router                             = google_compute_router.cluster.name
  nat_ip_allocate_option             = "AUTO_ONLY"
  source_subnetwork_ip_ranges_to_nat = "ALL_SUBNETWORKS_ALL_IP_RANGES"
}

resource "google_compute_firewall" "ssh" {
  name          = "${var.name}-ssh"
  network       = google_compute_network.cluster.id
  source_ranges = [local.iap_range]

  allow {
    protocol = "tcp"
    ports    = ["22"]
  }
}

# srun and MPI pick ports of their own. So does NFS's lock manager, which Filestore calls back.
resource "google_compute_firewall" "internal" {
  name          = "${var.name}-internal"
  network       = google_compute_network.cluster.id
  source_ranges = concat([local.subnet_range], values(local.share_ranges))

  allow {
    protocol = "all"
  }
}
