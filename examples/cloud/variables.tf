variable "project" {
  description = "The ID of the project. Give the cluster one of its own."
  type        = string

  validation {
    condition     = can(regex("^[a-z][-a-z0-9]{4,28}[a-z0-9]$", var.project))
    error_message = "Give the project's ID, as `gcloud projects list` shows it, not its name or number."
  }
}

variable "ansible_user" {
  description = "The OS Login name of whoever runs the playbooks."
  type        = string

  validation {
    condition     = can(regex("^\\w[-.\\w]*$", var.ansible_user))
    error_message = "Give the username that `gcloud compute os-login describe-profile` shows, not an email address."
  }
}

variable "zone" {
  description = "Where everything runs."
  type        = string
  default     = "us-east4-c"

  validation {
    condition     = can(regex("^[a-z]+-[a-z]+[0-9]+-[a-z]$", var.zone))
    error_message = "Give a zone, such as us-east4-c, not a region."
  }
}

variable "name" {
  description = "Slurm's ClusterName, and the start of every resource's name."
  type        = string
  default     = "amd"

  validation {
    condition     = can(regex("^[a-z][a-z0-9]{0,18}$", var.name))
    error_message = "Use up to 19 of a-z and 0-9, with a letter first."
  }
}

variable "admins" {
  description = "Who may log in to every host and use sudo, such as user:ada@example.org. The project's owners already may."
  type        = set(string)
  default     = []
}

variable "users" {
  description = "Who may log in to every host but the controller, such as group:cfd@example.org."
  type        = set(string)
  default     = []
}

variable "image" {
  description = "One image for all machines, as they must run the same Slurm. It needs gcloud."
  type        = string
  default     = "debian-cloud/debian-13"
}

variable "controller_machine_type" {
  description = "The host that runs slurmctld."
  type        = string
  default     = "c2d-standard-4"
}

variable "login_machine_type" {
  description = "The login host. Spack builds there, for its processor, so keep to the nodes' family."
  type        = string
  default     = "c2d-standard-16"
}

variable "filestore" {
  description = "The tier and size of each of the two shares. BASIC_SSD starts at 2560 GiB."
  type        = object({ tier = string, capacity_gib = number })
  default     = { tier = "BASIC_HDD", capacity_gib = 1024 }

  validation {
    condition     = contains(["BASIC_HDD", "BASIC_SSD"], var.filestore.tier)
    error_message = "Use BASIC_HDD or BASIC_SSD. The other tiers need larger address ranges than storage.tf reserves."
  }
}

variable "partitions" {
  description = "Slurm's partitions. SMT is off, so cores is half the vCPUs. memory_mib is at most what the kernel shows."
  type = map(object({
    machine_type = string
    max_nodes    = number
    cores        = number
    memory_mib   = number
    sockets      = optional(number, 1)
    compact      = optional(bool, false)
    default      = optional(bool, false)
  }))
  default = {
    low_cost = { machine_type = "c2d-standard-4", max_nodes = 10, cores = 2, memory_mib = 15000 }
    compute = {
      machine_type = "c2d-standard-112"
      max_nodes    = 50
      cores        = 56
      memory_mib   = 440000
      sockets      = 2
      compact      = true
      default      = true
    }
  }

  validation {
    condition     = alltrue([for name in keys(var.partitions) : can(regex("^[a-z]([a-z0-9_]{0,28}[a-z0-9])?$", name))])
    error_message = "A partition's name goes into its instances' names. Use up to 30 of a-z, 0-9 and inner underscores, with a letter first."
  }

  validation {
    condition     = alltrue([for partition in var.partitions : try(partition.cores % partition.sockets == 0, false)])
    error_message = "cores counts all of a machine's cores, so make it a multiple of sockets."
  }
}
