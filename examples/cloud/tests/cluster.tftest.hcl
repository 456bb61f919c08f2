# `tofu test` contacts no cloud. The provider `local` is mocked too, to spare a real inventory.yml.
mock_provider "local" {}

mock_provider "google" {
  mock_resource "google_service_account" {
    defaults = {
      name   = "projects/cfd-project/serviceAccounts/amd-controller@cfd-project.iam.gserviceaccount.com"
      email  = "amd-controller@cfd-project.iam.gserviceaccount.com"
      member = "serviceAccount:amd-controller@cfd-project.iam.gserviceaccount.com"
    }
  }

  mock_resource "google_filestore_instance" {
    defaults = {
      networks = { ip_addresses = ["10.0.16.2"] }
    }
  }
}

variables {
  project      = "cfd-project"
  ansible_user = "ada_example_org"
  admins       = ["user:ada@example.org"]
  users        = ["group:cfd@example.org"]
}

run "the_default_cluster" {
  assert {
    condition = alltrue([
      for machine in concat(values(google_compute_instance.host), values(google_compute_instance_template.node)) :
      length(machine.network_interface[0].access_config) == 0
    ])
    error_message = "A machine has an external address."
  }

  assert {
    condition     = google_compute_firewall.ssh.source_ranges == toset(["35.235.240.0/20"])
    error_message = "SSH is open to more than Identity-Aware Proxy."
  }

  assert {
    condition     = alltrue([for range in google_compute_firewall.internal.source_ranges : startswith(range, "10.0.")])
    error_message = "The internal rule admits outside addresses."
  }

  assert {
    condition = alltrue([
      for share in google_filestore_instance.share :
      one(one(share.file_shares[0].nfs_export_options).ip_ranges) == google_compute_subnetwork.cluster.ip_cidr_range
    ])
    error_message = "A share is open to more than the cluster's subnet."
  }

  assert {
    condition     = alltrue([for host in google_compute_instance.host : host.metadata["enable-oslogin"] == "TRUE"])
    error_message = "A host goes without OS Login."
  }

  assert {
    condition = [
      for machine in concat(values(google_compute_instance.host), values(google_compute_instance_template.node)) :
      machine.name if length(machine.service_account) > 0
    ] == ["amd-controller"]
    error_message = "The controller, and no other machine, must have a service account."
  }

  assert {
    condition     = keys(google_service_account_iam_member.admin) == ["user:ada@example.org"]
    error_message = "The admins, and no users, must be admitted to the controller."
  }

  assert {
    condition = (
      google_compute_instance_template.node["compute"].resource_policies[0] == google_compute_resource_policy.compact["compute"].id
      && length(google_compute_instance_template.node["low_cost"].resource_policies) == 0
    )
    error_message = "compute, and not low_cost, must be placed compactly."
  }
}

run "bad_input_is_refused" {
  command = plan

  variables {
    project      = "cfd'; reboot"
    ansible_user = "ada@example.org"
    zone         = "us-east4"
    name         = "AMD cluster"
    filestore    = { tier = "ZONAL", capacity_gib = 1024 }
    partitions   = { "Big!" = { machine_type = "c2d-standard-4", max_nodes = 1, cores = 2, memory_mib = 1 } }
  }

  expect_failures = [var.project, var.ansible_user, var.zone, var.name, var.filestore, var.partitions]
}

run "cores_must_fill_the_sockets" {
  command = plan

  variables {
    partitions = { odd = { machine_type = "c2d-standard-4", max_nodes = 1, cores = 3, sockets = 2, memory_mib = 1 } }
  }

  expect_failures = [var.partitions]
}
