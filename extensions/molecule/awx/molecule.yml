---
# AWX itself does not run. The real awx.awx modules talk to a stand-in for its API, which pytest starts on the node.
ansible:
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_SCENARIO_DIRECTORY}/../../../playbooks/collections:${AWX_COLLECTION}
scenario:
  test_sequence: [converge, idempotence, verify]
