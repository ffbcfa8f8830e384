from pipeline.service import handover


def test_a_run_takes_every_waiting_job_and_no_other_run_does(world, monkeypatch):
    monkeypatch.setenv("TAGVEC_CONFIG", "run.toml")
    handover.offer("scores", ["jobs/a", "jobs/b"])
    handover.offer("corpora", ["jobs/c"])
    assert handover.take("scores", "publish", "first") == ["jobs/a", "jobs/b"]
    handover.offer("scores", ["jobs/c"])
    assert handover.take("scores", "publish", "second") == ["jobs/c"]
    assert handover.take("scores", "publish", "first") == ["jobs/a", "jobs/b"]
    assert handover.take("scores", "publish", "third") == []
