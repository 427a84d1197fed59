---
# Every scenario runs on the head of the test cluster and reaches its hosts over ssh. pytest starts both.
prerun: false
dependency:
  name: galaxy
  enabled: false
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/../inventory/hosts.yml
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_SCENARIO_DIRECTORY}/../../../playbooks/collections
  playbooks:
    prepare: ../prepare.yml
