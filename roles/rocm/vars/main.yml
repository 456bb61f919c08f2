---
# The credentials travel apart from the URL, in an option that Ansible never prints or logs.
__rocm_url: "{{ rocm_mirror | default('', true) | string | trim }}"
__rocm_login_pattern: '(?s)^(?!file:)([a-z]+://)?(.*@)'
__rocm_credentials: "{{ __rocm_url | regex_findall(__rocm_login_pattern) | map('last') | join }}"

__rocm_settings:
  version: "{{ rocm_version | default('') }}"
  state: "{{ rocm_state }}"
  source: "{{ rocm_source }}"
  mirror: "{{ __rocm_url | regex_replace(__rocm_login_pattern, '\\1') }}"
  key_fingerprint: "{{ rocm_key_fingerprint | default('') }}"
  packages: "{{ rocm_packages }}"
  prerequisites: "{{ rocm_prerequisites }}"
  gfx_targets: "{{ rocm_gfx_targets }}"
  releases: "{{ rocm_releases }}"
  driver: "{{ rocm_driver }}"
  firmware: "{{ rocm_firmware }}"
  reboot: "{{ rocm_reboot }}"
  allow_unsupported_gpu: "{{ rocm_allow_unsupported_gpu }}"
  allow_busy_gpu: "{{ rocm_allow_busy_gpu }}"
  allow_other_sources: "{{ rocm_allow_other_sources }}"
  timeout: "{{ rocm_timeout }}"
  lock_timeout: "{{ rocm_lock_timeout }}"

__rocm_requested: "{{ rocm_state == 'absent' or rocm_version | default('', true) | string | trim != '' }}"
