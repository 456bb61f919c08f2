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
  programs: "{{ spack_programs }}"
  rocm_externals: "{{ spack_rocm_externals }}"
  gfx_targets: "{{ spack_gfx_targets }}"
  gpus: >-
    {{ ansible_play_hosts | map('extract', hostvars) | selectattr('ansible_facts.gpu', 'defined')
       | map(attribute='ansible_facts.gpu') | list if inventory_hostname == spack_builder else [] }}
