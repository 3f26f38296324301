"""Annotates a backlog of the history: `HOME`."""

import sys

from ultron.base.home import Home
from ultron.capture.lessons.annotation import annotate_new_messages, lock_lessons
from ultron.history.store import HistoryStore

if __name__ == "__main__":
    home = Home(sys.argv[1])
    with lock_lessons(home):
        annotate_new_messages(HistoryStore(home.history))
