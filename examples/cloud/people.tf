# On the project, as the nodes are not there to hold a policy.

resource "google_project_iam_member" "tunnel" {
  for_each = setunion(var.admins, var.users)

  project = var.project
  role    = "roles/iap.tunnelResourceAccessor"
  member  = each.key
}

resource "google_project_iam_member" "user" {
  for_each = var.users

  project = var.project
  role    = "roles/compute.osLogin"
  member  = each.key
}

resource "google_project_iam_member" "admin" {
  for_each = var.admins

  project = var.project
  role    = "roles/compute.osAdminLogin"
  member  = each.key
}

# OS Login admits to a machine only those who may use its account. That keeps users off the controller.
resource "google_service_account_iam_member" "admin" {
  for_each = var.admins

  service_account_id = google_service_account.controller.name
  role               = "roles/iam.serviceAccountUser"
  member             = each.key
}
