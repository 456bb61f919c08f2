---
- name: Install with apt
  ansible.builtin.apt:
    name: "{{ common_packages }}"
    update_cache: true
    install_recommends: false
    fail_on_autoremove: true
    lock_timeout: 300
  when: common_package_manager == 'apt' and not ansible_check_mode

- name: Install with dnf
  ansible.builtin.dnf:
    name: "{{ common_packages }}"
    use_backend: dnf4
    lock_timeout: 300
  when: common_package_manager == 'dnf' and not ansible_check_mode

# On a bare host, apt's check mode fails for want of python3-apt and of a package index.
- name: Show the packages to install
  ansible.builtin.debug:
    msg: Would install {{ common_packages | join(', ') }}
  changed_when: true
  when: ansible_check_mode
