"""The cluster as converge left it."""


def test_the_nodes_are_idle_in_their_partitions(head):
    assert head.check_output("sinfo --noheader --format='%P %N %T'").splitlines() == [
        "low_cost cpu1 idle",
        "compute* gpu1 idle",
        "wide cpu1,gpu1 idle",
    ]


def test_node_lines_hold_the_detected_gpus_and_the_users_settings(head):
    assert head.check_output("sinfo --noheader --partition=wide --Node --format='%N %G %f'") == (
        "cpu1 (null) small,cheap\ngpu1 gpu:mi210:2 (null)"
    )


def test_the_processors_are_the_ones_that_slurmd_finds(head, gpu1):
    found = dict(word.split("=") for word in gpu1.check_output("slurmd -C").split())
    shape = ":".join(found[key] for key in ("SocketsPerBoard", "CoresPerSocket", "ThreadsPerCore"))
    configured, memory = head.check_output("sinfo -h -p compute --format='%z %m'").split()

    assert configured == shape
    assert 0.85 < int(memory) / int(found["RealMemory"]) < 1


def test_a_gpu_job_gets_only_rocms_variable(as_user):
    job = as_user("srun --gres=gpu:1 env")

    assert "ROCR_VISIBLE_DEVICES=0" in job.stdout.splitlines(), job.stderr
    assert "CUDA_VISIBLE_DEVICES" not in job.stdout


def test_asking_for_too_many_gpus_is_refused(as_user):
    job = as_user("srun --gres=gpu:3 true")

    assert job.failed
    assert "Requested node configuration is not available" in job.stderr


def test_a_node_without_gpus_runs_jobs(as_user):
    assert as_user("srun --partition=low_cost hostname").stdout == "cpu1\n"


def test_only_munge_can_read_its_key(head, gpu1):
    for host in (head, gpu1):
        key = host.file("/etc/munge/munge.key")
        assert (key.user, key.mode & 0o077) == ("munge", 0)
