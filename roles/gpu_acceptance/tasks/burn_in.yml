---
- name: Check the folder for the results  # noqa: run-once[task]
  gpufleet.node._fleet:
    step: check_burn_in_folders
  run_once: true

- name: Refuse a node that has work, and let no more start
  gpufleet.node._fleet:
    step: begin_burn_in
  become: true
  register: __gpu_burn_in_begun

- name: Burn in and compare
  when: not ansible_check_mode
  become: true
  block:
    # In the background, so that all hosts run at once, whatever the forks.
    - name: Start the load
      gpufleet.node._step:
        step: burn_in
        given: "{{ __gpu_burn_in_begun['given'] }}"
      async: "{{ __gpu_burn_in_begun['limit'] }}"
      poll: 0
      changed_when: false
      register: __gpu_burn_in_job

    # A host in trouble stays in the play, to be in the results.
    - name: Wait for the load and the figures
      ansible.builtin.async_status:
        jid: "{{ __gpu_burn_in_job['ansible_job_id'] }}"
      until: __gpu_burn_in_first is finished
      delay: "{{ __gpu_acceptance_pause }}"
      retries: "{{ __gpu_burn_in_begun['limit'] // __gpu_acceptance_pause | int + 1 }}"
      ignore_errors: true
      ignore_unreachable: true
      register: __gpu_burn_in_first

    - name: Remove the background job's file
      ansible.builtin.async_status:
        jid: "{{ __gpu_burn_in_job['ansible_job_id'] }}"
        mode: cleanup
      when: "'result' in __gpu_burn_in_first"
      ignore_unreachable: true

    - name: Compare the GPUs with their like  # noqa: run-once[task]
      gpufleet.node._fleet:
        step: compare_burn_in
      run_once: true
      register: __gpu_burn_in_compared

    - name: Measure the outliers again
      gpufleet.node._step:
        step: burn_in
        given: "{{ __gpu_burn_in_begun['given'] | combine({'only': __gpu_acceptance_doubted}) }}"
      when: __gpu_acceptance_doubted | length > 0
      ignore_errors: true
      ignore_unreachable: true
      register: __gpu_burn_in_again

    - name: Write the results  # noqa: run-once[task]
      gpufleet.node._fleet:
        step: judge_burn_in
      run_once: true
      register: __gpu_burn_in_judged

- name: Give the node back, or fail it
  gpufleet.node._fleet:
    step: end_burn_in
  become: true
  register: __gpu_acceptance
