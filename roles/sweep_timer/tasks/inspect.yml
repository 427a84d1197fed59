---
- name: Look for systemd and cron
  ansible.builtin.raw: >-  # one line, which a csh can pass on
    PATH=$PATH:/usr/sbin:/sbin;
    if test -d /run/systemd/system; then echo systemd; fi;
    if command -v cron || command -v crond; then echo cron; fi;
    if pgrep -x 'crond?'; then echo cron is running; fi;
    ls {{ _sweep_timer_unit_dir }} | grep ^jobwarden-; true
  args:
    executable: /bin/sh
  register: _sweep_timer_host
  check_mode: false
  changed_when: false

- name: Check that the sweep can run
  when: sweep_timer_state == 'present'
  block:
    - name: Stop if nothing can schedule it
      ansible.builtin.fail:
        msg: "{{ inventory_hostname }} has no {{ _sweep_timer_wanted }}. Install it, or choose with sweep_timer_kind."
      when: _sweep_timer_wanted not in _sweep_timer_host.stdout_lines

    - name: Stop at options that the script cannot carry
      ansible.builtin.fail:
        msg: >-
          sweep_timer_options must be a list without --hosts, which jobwarden_enforce decides,
          and the keys of sweep_timer_environment must be names of variables.
      when: >-
        sweep_timer_options is string
        or sweep_timer_options | map('string') | select('match', '--hosts|-n*w') | list | length > 0
        or sweep_timer_environment | reject('match', '[A-Za-z_][A-Za-z_0-9]*$') | list | length > 0

- name: Say that cron is not running
  ansible.builtin.debug:
    msg: cron is not running. There will be no sweeps until it is.
  register: _sweep_timer_told
  when: _sweep_timer_wanted == 'cron' and 'cron is running' not in _sweep_timer_host.stdout_lines
