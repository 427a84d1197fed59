---
- name: End what each run leaves behind
  hosts: all
  execution_strategy: parallel  # a host that hangs must not hold up the next poll's cleanup
  sources:
    - name: The queue
      jobwarden.hpc.watch:
        scheduler: "{{ scheduler | default('auto') }}"
        scheduler_host: "{{ scheduler_host | default(none) }}"
        environment: "{{ scheduler_environment | default({}) }}"
        interval: "{{ interval | default(3) }}"
        search_limit: "{{ search_limit | default(32) }}"
        state: "{{ state | default('end_leftovers.{scheduler}.json') }}"
        events: [runs_ended]
  rules:
    - name: Runs ended
      condition: event.event == "runs_ended"
      action:
        run_playbook:
          name: jobwarden.hpc.end_leftovers
          retries: 2
          delay: 5
          extra_vars:
            ended: "{{ event.ended }}"
            scheduler: "{{ event.scheduler }}"
            scheduler_host: "{{ scheduler_host | default(none) }}"
            scheduler_environment: "{{ scheduler_environment | default({}) }}"
