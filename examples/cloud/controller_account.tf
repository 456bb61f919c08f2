# What gce/start and gce/stop need. The account can attach no service account and no external address.

resource "google_service_account" "controller" {
  account_id   = "${var.name}-controller"
  display_name = "Slurm controller of ${var.name}"
}

resource "google_project_iam_custom_role" "scale" {
  role_id = "${var.name}_scale"
  title   = "Make and delete the nodes of ${var.name}"
  permissions = [
    "compute.disks.create",
    "compute.images.useReadOnly",
    "compute.instanceTemplates.useReadOnly",
    "compute.instances.create",
    "compute.instances.delete",
    "compute.instances.get",
    "compute.instances.setLabels",
    "compute.instances.setMetadata",
    "compute.resourcePolicies.use",
    "compute.zoneOperations.get",
    "compute.zones.get",
  ]
}

resource "google_project_iam_member" "scale" {
  project = var.project
  role    = google_project_iam_custom_role.scale.name
  member  = google_service_account.controller.member

  condition {
    title = "No instances but the nodes of ${var.name}"
    expression = join(" || ", concat(
      ["resource.type != 'compute.googleapis.com/Instance'"],
      [
        for prefix in values(local.node_prefixes) :
        "resource.name.startsWith('projects/${var.project}/zones/${var.zone}/instances/${prefix}-')"
      ],
    ))
  }
}

resource "google_project_iam_custom_role" "join_subnet" {
  role_id     = "${var.name}_join_subnet"
  title       = "Put nodes in the subnet of ${var.name}"
  permissions = ["compute.subnetworks.use"]
}

resource "google_compute_subnetwork_iam_member" "join_subnet" {
  subnetwork = google_compute_subnetwork.cluster.name
  role       = google_project_iam_custom_role.join_subnet.name
  member     = google_service_account.controller.member
}
