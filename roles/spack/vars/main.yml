---
__spack_request:
  builder: "{{ inventory_hostname == spack_builder }}"
  prefix: "{{ spack_prefix }}"
  version: "{{ spack_version }}"
  source: "{{ spack_source }}"
  packages_version: "{{ spack_packages_version }}"
  packages_source: "{{ spack_packages_source }}"
  mirrors: "{{ spack_mirrors }}"
  config: "{{ spack_config }}"
  environments: "{{ spack_environments }}"
  accept_aocc_eula: "{{ spack_accept_aocc_eula | default(false, true) }}"
  aocc_version: "{{ spack_aocc_version }}"
