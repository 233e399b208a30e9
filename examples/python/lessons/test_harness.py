from cavesson import harness
from cavesson.testing import Harness, exchange


def trained_on(instruction, command, reward):
    return harness.Example(instruction, episode=harness.Episode(exchange(command, ""), reward=reward))


def test_gives_the_lessons_of_similar_tasks_that_fell_short():
    h = Harness()
    h.model = lambda call: "Mind the locale." if "ran: sort" in call.messages[0].text else "Mind the links."
    memory = h.learn(
        trained_on("Sort some names", "sort names", 0),
        trained_on("Pack this site", "tar c site", 0),
        trained_on("Sort some numbers", "sort -n numbers", 1),
    )
    assert len(memory.splitlines()) == 2
    assert h.start("Sort the addresses").system == "Lessons from similar tasks:\n- Mind the locale."


def test_adds_nothing_without_a_memory():
    assert Harness().start().system == ""
