---
# What every scenario shares. A scenario adds its inventory.yml, converge.yml and tests/.
prerun: false  # It would install a copy of the collection; .collections holds the live code.
ansible:
  cfg:
    ssh_connection:
      pipelining: true
  env:
    ANSIBLE_CALLBACK_PLUGINS: ${MOLECULE_PROJECT_DIRECTORY}/tests/rig/callbacks
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/.collections
    ANSIBLE_INJECT_FACT_VARS: "false"
  executor:
    backend: ansible-playbook
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory.yml
        - --inventory=${MOLECULE_PROJECT_DIRECTORY}/.cache/fleets/${MOLECULE_SCENARIO_NAME}.yml
  playbooks:
    create: ../hosts/create.yml
    destroy: ../hosts/destroy.yml
verifier:
  name: testinfra
  options:
    ansible-inventory: ${MOLECULE_PROJECT_DIRECTORY}/.cache/fleets/${MOLECULE_SCENARIO_NAME}.yml
