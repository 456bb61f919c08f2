---
- name: Set up monitoring
  hosts: all
  gather_facts: false
  tasks:
    - name: Install Prometheus
      ansible.builtin.apt:
        name: "{{ monitoring_packages }}"
        update_cache: true
        install_recommends: false

    - name: Copy the alert rules and their tests
      ansible.builtin.copy:
        src: ../../examples/monitoring/{{ item }}
        dest: /etc/prometheus/
        mode: "0644"
      loop: [alerts.yml, alerts_test.yml]

    - name: Configure Prometheus
      ansible.builtin.copy:
        dest: /etc/prometheus/prometheus.yml
        content: |
          global: {scrape_interval: 2s, evaluation_interval: 2s}
          rule_files: [alerts.yml]
          scrape_configs:
            - job_name: gpu
              static_configs: [{targets: ["{{ monitoring_target }}"]}]
        mode: "0644"

    - name: Restart Prometheus
      ansible.builtin.systemd_service:
        name: prometheus
        state: restarted
