from helse_desktop.guest import meter


def test_a_process_whose_last_threads_end_while_it_is_measured_does_not_end_the_supervisor(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(meter, "read", lambda _: b"State:\tZ (zombie)\nThreads:\t7\n")
        patch.setattr(meter.os, "listdir", lambda _: [])
        sample = meter.Sample([1234])
    assert (sample.tasks, sample.private_bytes) == (7, 0)
