from cavesson.testing import Harness


def test_accepts_the_second_stop_in_a_row():
    h = Harness()
    h.start("Sort the names.")
    assert "Sort the names." in h.stop()
    assert h.stop() is None


def test_asks_again_after_more_work():
    h = Harness()
    h.start()
    h.stop()
    h.shell("sort -o names.txt names.txt")
    assert h.stop()
