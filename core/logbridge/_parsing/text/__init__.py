"""Turns console text into streams. It names numbers, and decides nothing. Start at `transcript.py`.

frames, messages  what a terminal would show: no colours, and each progress frame taken apart
scan              lines sorted by shape, which is their text without the numbers
pairs, fields     each number of a shape gets a name; `tables` finds those in a header or a box
statements        the shapes that one `print` statement writes become one stream
bars, sections    which frames count as lines, and which lines stand under `Validation:`

Throughout, `at` is an array of positions among the log's messages.
"""
